// The settings that several commands share. Each command adds its own beside its code.
import { DEFAULT_FLAP_LIMIT } from '../../model/policy.ts';
import * as kinds from './kinds.ts';
import type { Table } from './setting.ts';

export const CONNECTION = {
  kubeconfig: {
    kind: kinds.optional(kinds.file),
    help: "The kubeconfig to use, in place of KUBECONFIG, ~/.kube/config or the pod's service account",
  },
  context: { kind: kinds.optional(kinds.text('name')), help: "The kubeconfig's context to use" },
  logLevel: {
    kind: kinds.oneOf('debug', 'info', 'warn', 'error'),
    default: 'info',
    help: 'What to log. debug adds a line for each review',
  },
} satisfies Table;

export const INSTALL = {
  name: { kind: kinds.dnsLabel, default: 'nodevip', help: "Names the install's objects" },
  systemNamespace: { kind: kinds.dnsLabel, default: 'nodevip-system', help: "The install's namespace" },
} satisfies Table;

/** Those that bear on the decision. The variables without our prefix are those of the Python controller. */
export const RULES = {
  annotationKey: {
    kind: kinds.annotationKey,
    variable: 'ANNOTATION_KEY',
    default: 'kube-vip.io/loadbalancerIPs',
    help: 'The annotation that holds the list',
  },
  nodeSelector: {
    kind: kinds.selector,
    variable: 'NODE_LABEL',
    default: 'svccontroller.k3s.cattle.io/enablelb=true',
    emptyCounts: true,
    help: 'The Nodes whose external IPs are listed. Empty selects all',
  },
  serviceSelector: {
    kind: kinds.objectSelector,
    variable: 'SERVICE_LABEL',
    default: 'enablezlan=true',
    emptyCounts: true,
    help: 'The Services to manage. Empty selects all',
  },
  gatewayLabel: {
    kind: kinds.qualifiedName,
    variable: 'ZLAN_GATEWAY_IP_KEY',
    default: 'zlanip',
    help: 'The Service label that holds one more address',
  },
  defaultGateway: {
    kind: kinds.optional(kinds.address),
    variable: 'ZERO_GATEWAY_IP',
    help: 'That address, for Services without the label',
  },
  watchNamespaces: { kind: kinds.namespaces, help: 'Manage Services in these namespaces only' },
  loadBalancerClass: {
    kind: kinds.qualifiedName,
    default: 'kube-vip.io/kube-vip-class',
    help: 'The class that is served beside Services with no class',
  },
  includeLoadBalancerIp: { kind: kinds.toggle, help: 'Also list spec.loadBalancerIP' },
  allowCidrs: { kind: kinds.cidrs, help: 'List only addresses in these ranges' },
  denyCidrs: { kind: kinds.cidrs, help: 'Never list addresses in these ranges, even allowed ones' },
  allowInternalIps: {
    kind: kinds.toggle,
    help: "List an address even if it is a Node's InternalIP or on its interface. With kube-vip this can take the node off the network",
  },
  notReadyGrace: {
    kind: kinds.durationOrOff,
    default: 'off',
    help: 'Drop a Node that has been NotReady this long',
  },
  requireAgent: { kind: kinds.toggle, help: "List a Node's address only after its agent has looked for it" },
  flapLimit: {
    kind: kinds.integer('count', 0, 1000),
    default: String(DEFAULT_FLAP_LIMIT),
    help: 'Hold a Node whose addresses change more often than this in a minute, until it is steady. 0 turns it off',
  },
} satisfies Table;

/** Its values are a `Policy`. */
export const POLICY = { ...RULES, ...INSTALL } satisfies Table;

/** For the commands that keep running. */
export const DAEMON = {
  opsListen: {
    kind: kinds.listenAddress,
    default: ':8080',
    help: 'Where to serve /healthz, /readyz and /metrics, over HTTP',
  },
  nodeWatchTimeout: {
    kind: kinds.watchSeconds,
    variable: 'NODE_REQUEST_TIMEOUT',
    default: '30',
    help: 'Seconds until the watch of Nodes is renewed, which bounds how long a dead connection or a restore of etcd goes unseen',
  },
  serviceWatchTimeout: {
    kind: kinds.watchSeconds,
    variable: 'SERVICE_REQUEST_TIMEOUT',
    default: '40',
    help: 'The same for Services',
  },
} satisfies Table;

/** For the controllers that own a load balancer class. Its values are a `ClassRule`. In a pod, the ConfigMap sets the last two. */
export const CLASS_CLAIM = {
  claimClassless: {
    kind: kinds.toggle,
    help: 'Also take LoadBalancers that have no class, except those that the webhook manages',
  },
  serviceSelector: { ...RULES.serviceSelector, help: "The webhook's, for --claim-classless" },
  watchNamespaces: { ...RULES.watchNamespaces, help: "The webhook's, for --claim-classless" },
} satisfies Table;
