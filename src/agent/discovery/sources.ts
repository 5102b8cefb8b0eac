// The places that can tell a host its public address.
import { isIP } from 'node:net';
import { parseAddress, type Address, type Family } from '../../model/address.ts';
import { messageOf, printable, shorten } from '../../model/text.ts';
import { within } from '../deadline.ts';
import { uplinkOf } from '../uplink.ts';
import { outranking, publicOnHost, type Known } from './known.ts';
import { nonPublicKind } from './public.ts';
import { askUrl } from './url.ts';

export interface Source {
  /** Safe to show to whoever can read Nodes. */
  name: string;
  /** It is on the internet, and sees whichever way a connection happened to take. */
  isServer: boolean;
  /** Gives text that should be an address. A server also gives the host's address that it was asked `from`. */
  ask: (known: Known, signal: AbortSignal) => Promise<{ text: string; from?: string }>;
}

/** The source or the host does not have this family, which is ordinary for one of the two. */
export class Absence extends Error {}

/** The router has no public address. Unless that `isCertain`, its line may just be down. */
export class NoWayIn extends Error {
  readonly isCertain: boolean;

  constructor(message: string, isCertain: boolean) {
    super(message);
    this.isCertain = isCertain;
  }
}

export const TIMEOUT_MS = 3000;
const STUN_PORT = 3478;

export const INTERFACE: Source = {
  name: 'interface',
  isServer: false,
  ask(known) {
    const text = publicOnHost(known);
    return text ? Promise.resolve({ text }) : Promise.reject(new Absence('the host has no public address'));
  },
};

export const ROUTER: Source = {
  name: 'router',
  isServer: false,
  async ask({ family, defaults }, signal) {
    if (family !== 'IPv4') throw new Absence('a router tells only its IPv4 address');
    const uplink = uplinkOf(defaults);
    if (!uplink) throw new Absence('the host has no default gateway');
    const { routerAt } = await import('../router/router.ts');
    const text = await routerAt(uplink).outsideAddress(signal);
    // miniupnpd, which most routers run, does not admit to a private address.
    if (text === undefined)
      throw new NoWayIn(
        'it has no public address, so no connection can come in: its line is down, or behind CGNAT or another router',
        false,
      );
    const address = parseAddress(text);
    const kind = address && nonPublicKind(address);
    if (kind) throw new NoWayIn(`it has a ${kind} address outside, so no connection can come in`, true);
    return { text };
  },
};

const versionOf = (family: Family): 4 | 6 => (family === 'IPv4' ? 4 : 6);
const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[(.*)\]$/, '$1');

function remote(
  name: string,
  url: URL,
  ask: (version: 4 | 6, signal: AbortSignal) => ReturnType<Source['ask']>,
): Source {
  const literal = isIP(hostOf(url));
  return {
    name: shorten(name, 100),
    isServer: true,
    async ask({ family }, signal) {
      if (literal && literal !== versionOf(family)) throw new Absence(`it is an IPv${literal} server`);
      return ask(versionOf(family), signal);
    },
  };
}

function stunSource(server: string): Source | undefined {
  const url = URL.parse(`stun://${server.toLowerCase()}`);
  if (!url?.hostname || url.href !== `stun://${url.host}` || url.port === '0') return undefined;
  const port = Number(url.port || STUN_PORT);
  return remote(`stun:${url.hostname}:${port}`, url, async (version, signal) => {
    // Most agents never need the library.
    const { askStun } = await import('./stun.ts');
    return askStun(hostOf(url), port, version, signal);
  });
}

/** Reads `interface`, `router`, `stun:HOST:PORT` or a URL. */
export function parseSource(text: string): Source | undefined {
  const local = [INTERFACE, ROUTER].find(({ name }) => name === text.toLowerCase());
  if (local) return local;
  if (/^stun:/i.test(text)) return stunSource(text.replace(/^stun:(\/\/)?/i, ''));
  const url = /^https?:\/\//i.test(text) ? URL.parse(text) : null;
  // The name leaves out the user and the query, where a token may be.
  return url ? remote(url.origin + url.pathname, url, (...rest) => askUrl(url, ...rest)) : undefined;
}

const ABSENCES: Partial<Record<string, string>> = {
  ENOTFOUND: 'its name has no address',
  ENETUNREACH: 'the host has no route to it',
  EADDRNOTAVAIL: 'the host has no route to it',
  EAFNOSUPPORT: 'the host has no route to it',
};

/** The words hold nothing that varies from one try to the next, since each new wording is a write. */
function explain(error: unknown): Error {
  if (error instanceof Absence || error instanceof NoWayIn) return error;
  const { code } = error as NodeJS.ErrnoException;
  const absence = ABSENCES[code ?? ''];
  if (absence) return new Absence(absence);
  return new Error(code ? `cannot ask it (${code})` : printable(messageOf(error)));
}

function judge(text: string, family: Family): Address {
  // A server that listens on both families may give an IPv4 caller in this form.
  const address = parseAddress(text.trim().replace(/^::ffff:(?=.*\.)/i, ''));
  if (!address) throw new Error('its answer is not a bare address');
  if (address.family !== family) throw new Absence(`it answered with an ${address.family} address`);
  const kind = nonPublicKind(address);
  if (kind) throw new Error(`it answered with a ${kind} address`);
  return address;
}

/** One reading within TIMEOUT_MS: a public address of the family and whose word it is, or an error that says why not. */
export async function takeReading(
  source: Source,
  known: Known,
  signal: AbortSignal,
): Promise<{ address: string; source: string }> {
  const { text, from } = await within(TIMEOUT_MS, signal, (attempt) => source.ask(known, attempt)).catch(
    (error: unknown) => Promise.reject(explain(error)),
  );
  const seen = judge(text, known.family).text;
  const better = outranking(seen, parseAddress(from ?? '')?.text, known);
  if (better) return { address: better, source: INTERFACE.name };
  if (known.own.some(({ isTemporary, address }) => isTemporary && address.text === seen))
    throw new Error('it answered with a temporary address');
  return { address: seen, source: source.name };
}
