import { ADDRESS_KINDS } from '../../direct/plan/policy.ts';
import { parsePorts } from '../../ports/reserved-ports.ts';
import * as kinds from './kinds.ts';
import type { Table } from './setting.ts';
import { CLASS_CLAIM } from './tables.ts';

const PORTS = { placeholder: 'ports', isList: true, parse: parsePorts };

/** With POLICY's, its values are a `DirectPolicy`. */
export const DIRECT = {
  claimClassless: CLASS_CLAIM.claimClassless,
  noWebhook: {
    kind: kinds.toggle,
    help: 'The install has no webhook, so --claim-classless excepts no Service',
  },
  addresses: {
    kind: kinds.oneOf(...ADDRESS_KINDS),
    default: 'auto',
    help: "Which of a Node's addresses to publish. auto is its ExternalIPs, else its InternalIPs",
  },
  forwarding: {
    kind: kinds.toggle,
    help: "Let a Service with nodevip.io/forward open its ports to the internet on the nodes' router",
  },
  extraCidrs: {
    kind: kinds.cidrs,
    help: 'The gateway label and nodevip.io/extra-ips count only inside these ranges',
  },
  reservedPorts: {
    kind: PORTS,
    default: 'none',
    help: 'A Service with one of these ports gets no address, whether or not a host uses it',
  },
  allowHostPorts: {
    kind: PORTS,
    default: 'none',
    help: "Services may take these ports from the hosts' own programs",
  },
} satisfies Table;

const { noWebhook: _, ...CHOICES } = DIRECT;

/** For `explain` and `status`, to try a setting before the controller has it. */
export const DIRECT_TRIAL = CHOICES satisfies Table;
