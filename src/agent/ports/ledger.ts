// Which ports are the host's, from one look at its sockets after another. Slow to add a port, and slower to free it.
import type { Listening } from '../../model/report.ts';
import type { HostPort, Socket } from './sockets.ts';
import { expand, keyOf, summarize } from './summary.ts';

/** Long enough for a program's upgrade, or for a host to start its programs after a reboot. */
export const KEEP_MS = 10 * 60_000;

/**
 * How long a socket must last to count. A resolver's or a peer-to-peer program's sockets look like a server's, and
 * have any unprivileged UDP port, or a TCP port that the kernel chose.
 */
function settleMs({ protocol, port }: HostPort): number {
  return port < (protocol === 'tcp' ? 32768 : 1024) ? 5000 : 60_000;
}

export class PortLedger {
  /** When each socket of the last look was first seen. */
  #sockets = new Map<string, number>();
  readonly #ports = new Map<string, { port: HostPort; lastSeen: number }>();
  #listening: Listening[] | undefined;

  /** `last` is from the report that an earlier agent left. Its ports count as seen just now. */
  constructor(last: Listening[] | undefined, now: number) {
    this.#listening = last;
    for (const port of expand(last ?? [])) this.#ports.set(keyOf(port), { port, lastSeen: now });
  }

  /** Undefined until there is something to go on. The same object for as long as the ports are the same. */
  get listening(): Listening[] | undefined {
    return this.#listening;
  }

  /** With no earlier report there is no time to wait, so whatever two looks both find counts. */
  begin(first: Socket[], second: Socket[], now: number): void {
    this.#sockets = new Map(first.map((socket) => [identityOf(socket), -Infinity]));
    this.see(second, now);
  }

  see(sockets: Socket[], now: number): void {
    const before = this.#sockets;
    const known = this.#ports.size;
    this.#sockets = new Map();
    for (const socket of sockets) {
      const [identity, key] = [identityOf(socket), keyOf(socket)];
      const since = before.get(identity) ?? now;
      this.#sockets.set(identity, since);
      if (this.#ports.has(key) || now - since >= settleMs(socket))
        this.#ports.set(key, { port: socket, lastSeen: now });
    }
    let hasChanged = this.#ports.size > known;
    for (const [key, { lastSeen }] of this.#ports)
      if (now - lastSeen >= KEEP_MS) hasChanged = this.#ports.delete(key);
    if (hasChanged || !this.#listening)
      this.#listening = summarize([...this.#ports.values()].map(({ port }) => port));
  }
}

const identityOf = (socket: Socket): string => `${keyOf(socket)} ${socket.inode}`;
