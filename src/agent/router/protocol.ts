// No library serves here: those on npm search the whole LAN, take any port that they are given, and raise short leases.
import type { Port } from '../../model/forwards.ts';

/** One way of speaking to one router. Every forward is from a port outside to the same port of this host. */
export interface Protocol {
  readonly name: string;
  /** Undefined if the router says that it has none. */
  outsideAddress(signal: AbortSignal): Promise<string | undefined>;
  /** Makes or renews a forward. Gives the seconds for which it was granted. */
  open(port: Port, seconds: number, signal: AbortSignal): Promise<number>;
  close(port: Port, signal: AbortSignal): Promise<void>;
}

/** The router's answer about one port. Any other error says that the protocol does not serve. */
export class PortRefused extends Error {}

export const TAKEN = 'the port is taken, or not allowed';
