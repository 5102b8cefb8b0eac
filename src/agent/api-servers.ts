// The addresses at which this host reaches the API server. The kubelet's may be a VIP that no object names.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { PlainError } from '../kube/errors.ts';
import { intendedAddress, unusableKind, type Address } from '../model/address.ts';
import { messageOf, quote } from '../model/text.ts';

/** The usual one, RKE2's supervisor and MicroK8s. */
const PORTS = [6443, 9345, 16443];
/** The kernel walks all its connections to answer. */
const READ_EVERY_MS = 50_000;
/** So that a restart of the kubelet or of the API server changes nothing. */
const MEMORY_MS = 600_000;

async function readPeers(ports: readonly number[]): Promise<string[]> {
  const filter = ports.map((port) => `dport = :${port}`).join(' or ');
  try {
    const args = ['-Hnt', 'state', 'established', filter];
    const { stdout } = await promisify(execFile)('ss', args, { maxBuffer: 2 ** 25, timeout: 10_000 });
    return [...stdout.matchAll(/\[?([^\s[\]]+?)\]?:\d+ *$/gm)].map(([, peer = '']) => peer);
  } catch (error) {
    const why = quote(messageOf(error).trim(), 200);
    throw new PlainError(`Reading connections failed: ${why}. The agent needs iproute2's ss on the PATH.`);
  }
}

export class ApiServers {
  readonly #server: URL;
  readonly #seen = new Map<string, { address: Address; at: number }>();
  #readAt = -Infinity;

  /** `server` is the URL that the agent itself calls, and `last` what it reported before a restart. */
  constructor(server: string, last: readonly string[] = []) {
    this.#server = new URL(server);
    this.#note(last);
  }

  async read(): Promise<Address[]> {
    const now = performance.now();
    if (now - this.#readAt >= READ_EVERY_MS) {
      const { hostname, port } = this.#server;
      // The URL has no port if that is 443, where most connections are to something else.
      const peers = await readPeers(port ? [...PORTS, Number(port)] : PORTS);
      this.#note([hostname.replaceAll(/[[\]]/g, ''), ...peers]);
      this.#readAt = now;
    }
    for (const [text, { at }] of this.#seen) if (now - at >= MEMORY_MS) this.#seen.delete(text);
    return [...this.#seen.values()].map(({ address }) => address);
  }

  #note(texts: readonly string[]): void {
    for (const address of texts.flatMap((text) => intendedAddress(text) ?? []))
      if (!unusableKind(address)) this.#seen.set(address.text, { address, at: performance.now() });
  }
}
