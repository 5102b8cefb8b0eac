// Follows the host's ports. The kernel tells nobody unprivileged of a new listener, so this polls.
import type { Logger } from 'pino';
import { FailureLog, pause, repeat } from '../../kube/retry.ts';
import type { Listening } from '../../model/report.ts';
import { PortLedger } from './ledger.ts';
import { readSockets } from './sockets.ts';

const LOOK_EVERY_MS = 15_000;
/** Between the two looks that a first report waits for. A DNS query seldom outlasts it. */
const FIRST_GAP_MS = 500;

export type FollowedPorts = Pick<PortLedger, 'listening'>;

interface Options {
  /** From the report on the Node. */
  last: Listening[] | undefined;
  log: Logger;
  onChange: () => void;
}

/** Resolves after the first try, with a ledger that it keeps current. While sockets cannot be read, no port is freed. */
export async function followPorts(
  { last, log, onChange }: Options,
  signal: AbortSignal,
): Promise<FollowedPorts> {
  const ledger = new PortLedger(last, performance.now());

  async function look(): Promise<void> {
    const sockets = await readSockets();
    if (ledger.listening) return ledger.see(sockets, performance.now());
    await pause(FIRST_GAP_MS, signal);
    ledger.begin(sockets, await readSockets(), performance.now());
  }

  await new Promise<void>((tried) => {
    if (signal.aborted) return tried();
    void repeat(new FailureLog(log, "follow the host's ports"), signal, async () => {
      const before = ledger.listening;
      await look().finally(tried);
      if (ledger.listening !== before) onChange();
      return LOOK_EVERY_MS;
    });
  });
  return ledger;
}
