// The default gateway, through whichever protocol it speaks.
import type { Port } from '../../model/forwards.ts';
import { messageOf, printable } from '../../model/text.ts';
import { Timeout, within } from '../deadline.ts';
import type { Uplink } from '../uplink.ts';
import { NatPmpOrPcp } from './nat-pmp.ts';
import { PortRefused, type Protocol } from './protocol.ts';
import { Upnp } from './upnp.ts';

/** For all the messages of one step. */
const TIMEOUT_MS = 2500;

/** The words hold nothing that varies from one try to the next, since each new wording is a write. */
function explain({ name }: Protocol, error: unknown): string {
  const { code } = error as NodeJS.ErrnoException;
  if (error instanceof Timeout || code === 'ECONNREFUSED') return `${name}: no answer`;
  return `${name}: ${code ? `cannot ask it (${code})` : printable(messageOf(error))}`;
}

export class Router {
  readonly uplink: Uplink;
  /** UPnP is preferred: only it shows whose a forward is, and renews one without removing it first. */
  readonly #protocols: readonly Protocol[];
  #addressBy: Protocol | undefined;
  #forwardsBy: Protocol | undefined;

  constructor(uplink: Uplink) {
    this.uplink = uplink;
    this.#protocols = [new Upnp(uplink), new NatPmpOrPcp(uplink)];
  }

  /** The name of the one by which forwards were last made. */
  get protocol(): string | undefined {
    return this.#forwardsBy?.name;
  }

  /** Goes on as an earlier agent did, whose forwards would look like a stranger's in another protocol. */
  resume(name: string | undefined): void {
    const [upnp, other] = this.#protocols;
    if (name) this.#forwardsBy ??= name === upnp?.name ? upnp : other;
  }

  /** Undefined if it says that it has none. */
  async outsideAddress(signal: AbortSignal): Promise<string | undefined> {
    const asked = this.#addressBy ? [this.#addressBy] : this.#protocols;
    const answers = asked.map((protocol) =>
      within(TIMEOUT_MS, signal, (attempt) => protocol.outsideAddress(attempt)).then(
        (address) => ({ protocol, address }),
        (error: unknown) => Promise.reject(new Error(explain(protocol, error))),
      ),
    );
    try {
      const { protocol, address } = await Promise.any(answers);
      this.#addressBy = protocol;
      return address;
    } catch (error) {
      this.#addressBy = undefined;
      throw new Error((error as AggregateError).errors.map(messageOf).join('; '));
    }
  }

  /** Gives the seconds for which it was granted. */
  open(port: Port, seconds: number, signal: AbortSignal): Promise<number> {
    return this.#ask((protocol, attempt) => protocol.open(port, seconds, attempt), signal);
  }

  close(port: Port, signal: AbortSignal): Promise<void> {
    return this.#ask((protocol, attempt) => protocol.close(port, attempt), signal);
  }

  async #ask<T>(
    work: (protocol: Protocol, signal: AbortSignal) => Promise<T>,
    signal: AbortSignal,
  ): Promise<T> {
    const failures: string[] = [];
    const last = this.#forwardsBy;
    for (const protocol of new Set([...(last ? [last] : []), ...this.#protocols])) {
      try {
        const result = await within(TIMEOUT_MS, signal, (attempt) => work(protocol, attempt));
        this.#forwardsBy = protocol;
        return result;
      } catch (error) {
        failures.push(explain(protocol, error));
        if (!(error instanceof PortRefused)) continue;
        this.#forwardsBy = protocol;
        throw new PortRefused(explain(protocol, error));
      }
    }
    throw new Error(failures.sort().reverse().join('; '));
  }
}

let current: Router | undefined;

/** Discovery and forwarding share it, and so what it has learnt. */
export function routerAt(uplink: Uplink): Router {
  if (current?.uplink.gateway !== uplink.gateway || current.uplink.address !== uplink.address)
    current = new Router(uplink);
  return current;
}
