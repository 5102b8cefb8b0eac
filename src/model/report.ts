// What an agent says about its host, in an annotation of its Node.
import * as v from 'valibot';
import { parseAddress, parseCidr } from './address.ts';
import { printable, shorten } from './text.ts';

export const REPORT = 'nodevip.io/report';

/** Half of what all the annotations of an object may take. */
export const MAX_REPORT_LENGTH = 128 * 1024;

/** The ports that the host's own programs listen on, at one address. */
export interface Listening {
  /** `0.0.0.0` stands for every IPv4 address, and `::` for every address of both families. */
  address: string;
  tcp: number[];
  udp: number[];
  /** Only on a host with too many to list: this port and all above it count as in use. */
  tcpFrom?: number;
  udpFrom?: number;
}

/** What became of the ports that `direct` asked the agent to have forwarded. Each is written like `80/TCP`. */
export interface Forwards {
  /** The same for the Nodes behind one router. */
  router?: string;
  /** How the router was last asked. */
  protocol?: string;
  open: string[];
  refused: { port: string; why: string }[];
}

export interface Report {
  /** The host's own addresses. */
  own: string[];
  /** Only on a host with too many to list: CIDRs that cover the rest. Every address in them counts as its own. */
  ownRanges?: string[];
  /** Of `own`, those that kube-vip cannot tell from one that it added, such as a /32. */
  replaceable?: string[];
  /** Of `own`, those that are gone from the interfaces while the Node still names them. */
  lapsed?: string[];
  /** Those that kube-vip added. */
  announced: string[];
  /** Of `announced`, those that may have been the host's first. Absent if the agent went by kube-vip's mark alone. */
  undecided?: string[];
  /** Of the host's default routes. */
  gateways?: string[];
  /** Where the host reaches the API server. */
  apiServers?: string[];
  /** The peers of the BGP sessions that the host has opened, if any. */
  bgpPeers?: string[];
  /** The Node's external addresses that the agent has looked for. Those that it found are in `own`. */
  checked: string[];
  /** The last good one of each family. */
  discovered: { address: string; source: string }[];
  /** Why discovery fails. */
  failures: string[];
  /** The discovered addresses that no source has confirmed for several rounds. */
  stale?: string[];
  /** Addresses that readings give beside the discovered ones, as on two lines. */
  alsoSeen?: string[];
  /** The host's IPv4 address towards its default gateway, where packets from a router arrive. */
  uplink?: string;
  /** Absent unless the agent runs with --forwarding. */
  forwards?: Forwards;
  /** The proxy binds Services' addresses on every node, as kube-proxy in IPVS mode and kube-router do. */
  ipvs: boolean;
  /** Absent if the agent has not said. */
  listening?: Listening[];
}

const canonical = (parse: (text: string) => { text: string } | undefined): v.GenericSchema<string> =>
  v.pipe(
    v.string(),
    v.transform((text) => parse(text)?.text ?? ''),
    v.nonEmpty(),
  );

const ADDRESS = canonical(parseAddress);
const LINE = v.pipe(
  v.string(),
  v.transform((text) => shorten(printable(text), 300)),
);

const PORT = v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(65535));
const LISTENING = v.object({
  address: ADDRESS,
  tcp: v.array(PORT),
  udp: v.array(PORT),
  tcpFrom: v.optional(PORT),
  udpFrom: v.optional(PORT),
});

const FORWARDS = v.object({
  router: v.optional(LINE),
  protocol: v.optional(LINE),
  open: v.array(LINE),
  refused: v.array(v.object({ port: LINE, why: LINE })),
});

const SCHEMA = v.object({
  v: v.literal(1),
  own: v.array(ADDRESS),
  ownRanges: v.optional(v.array(canonical(parseCidr))),
  replaceable: v.optional(v.array(ADDRESS)),
  lapsed: v.optional(v.array(ADDRESS)),
  announced: v.optional(v.array(ADDRESS), []),
  undecided: v.optional(v.array(ADDRESS)),
  gateways: v.optional(v.array(ADDRESS)),
  apiServers: v.optional(v.array(ADDRESS)),
  bgpPeers: v.optional(v.array(ADDRESS)),
  checked: v.optional(v.array(ADDRESS), []),
  discovered: v.optional(v.pipe(v.array(v.object({ address: ADDRESS, source: LINE })), v.maxLength(2)), []),
  failures: v.optional(v.array(LINE), []),
  stale: v.optional(v.array(ADDRESS)),
  alsoSeen: v.optional(v.array(ADDRESS)),
  uplink: v.optional(ADDRESS),
  forwards: v.optional(FORWARDS),
  ipvs: v.optional(v.boolean(), false),
  listening: v.optional(v.array(LISTENING)),
});
const TEXT = v.pipe(v.string(), v.maxLength(MAX_REPORT_LENGTH), v.parseJson(), SCHEMA);

/** Undefined if it is unreadable, oversized or of an unknown version. Addresses come out canonical, and text printable. */
export function readReport(text: string): Report | undefined {
  const result = v.safeParse(TEXT, text, { abortEarly: true });
  if (!result.success) return undefined;
  const { v: _version, ...report } = result.output;
  return report;
}

/** In the schema's order, so that equal reports have equal text. */
export function formatReport(report: Report): string {
  const fields: Record<string, unknown> = { ...report, v: 1 };
  return JSON.stringify(Object.fromEntries(Object.keys(SCHEMA.entries).map((key) => [key, fields[key]])));
}
