// The one catalogue behind warnings, Events, metrics, `explain`, `status` and docs/reasons.md.
import { ALLOCATOR_REASONS, CLASS_REASONS, EGRESS_REASONS, TAILSCALE_REASONS } from './reasons/addons.ts';
import { ADDRESS_REASONS, NODE_REASONS } from './reasons/addresses.ts';
import { NOTICES, OUTCOMES } from './reasons/annotation.ts';
import { DIRECT_ADDRESS_REASONS, DIRECT_REASONS } from './reasons/direct.ts';
import { MISTAKES } from './reasons/mistakes.ts';
import { OBSERVATIONS } from './reasons/observations.ts';
import { PROBE_CAUSES, PROBE_LIMITS } from './reasons/probe.ts';
import { ANNOUNCEMENT_PROBLEMS } from './reasons/announcements.ts';
import { printable, shorten } from './text.ts';

export interface ReasonEntry {
  meaning: string;
  /** Absent where nothing is wrong. */
  remedy?: string;
}

const ALL = {
  ...OUTCOMES,
  ...NODE_REASONS,
  ...ADDRESS_REASONS,
  ...NOTICES,
  ...DIRECT_REASONS,
  ...DIRECT_ADDRESS_REASONS,
  ...ANNOUNCEMENT_PROBLEMS,
  ...MISTAKES,
  ...OBSERVATIONS,
  ...PROBE_CAUSES,
  ...PROBE_LIMITS,
  ...CLASS_REASONS,
  ...TAILSCALE_REASONS,
  ...ALLOCATOR_REASONS,
  ...EGRESS_REASONS,
};

export type Outcome = keyof typeof OUTCOMES;
export type NodeReason = keyof typeof NODE_REASONS;
export type AddressReason = keyof typeof ADDRESS_REASONS | keyof typeof DIRECT_ADDRESS_REASONS;
export type Reason = keyof typeof ALL;

export const REASONS: Record<Reason, ReasonEntry> = ALL;

/** Something to tell a person about an object: as a warning at apply, an Event, or a line of `status`. */
export interface Notice {
  reason: Reason;
  message: string;
  /** Set where a Service is told of a fault that lies with the Nodes. */
  subject?: 'Node';
  details?: NoticeDetails;
}

/** The facts behind a message that a remedy needs, so that nobody has to read its text or work them out again. */
export interface NoticeDetails {
  /** A label or annotation that has no effect, and the one that was probably meant. */
  misspelling?: MetadataKey & { meant: MetadataKey | undefined };
  /** The class that was probably meant. */
  loadBalancerClass?: string | undefined;
  /** Addresses that were asked for and are not listed, with the annotation that names them. */
  pins?: readonly { text: string; key?: string }[];
  /** `namespace/name` of the install that owns the Service. */
  install?: string;
}

export interface MetadataKey {
  field: 'labels' | 'annotations';
  key: string;
}

/** The API server may cut a warning at 256 characters, and the webhook adds our name and the reason. */
const MAX_LENGTH = 220;

/** One short line, safe for a header or a terminal. */
export function notice(reason: Reason, message: string, details?: NoticeDetails): Notice {
  return { reason, message: shorten(printable(message), MAX_LENGTH), ...(details && { details }) };
}

export const aboutNodes = (said: Notice): Notice => ({ ...said, subject: 'Node' });
