/** Why a Node gives a Service no address. */
export const NODE_REASONS = {
  NodeNotSelected: {
    meaning: 'The labels of the Node do not match the node selector.',
    remedy: 'Label the Node, if it should serve.',
  },
  NodeDeleting: { meaning: 'The Node is being deleted.' },
  NodeExcluded: {
    meaning: 'The Node has the label node.kubernetes.io/exclude-from-external-load-balancers.',
    remedy: 'Remove that label, if the Node should serve.',
  },
  NodeScalingDown: { meaning: 'The cluster autoscaler is about to delete the Node.' },
  NodeNotReady: {
    meaning: 'The Node has been NotReady for longer than --not-ready-grace or, under direct, is NotReady.',
    remedy: 'Repair the Node.',
  },
  NodeInOtherPool: {
    meaning: 'The Node is not in the pool that the Service names.',
    remedy: 'Give both the same value of the label svccontroller.k3s.cattle.io/lbpool.',
  },
  NodeNotMatched: {
    meaning: 'The Node does not match nodevip.io/node-selector on the Service.',
    remedy: 'Change that annotation, or label the Node.',
  },
  NodeDedicated: {
    meaning: 'The Node has the label nodevip.io/dedicated, and the Service does not ask for it.',
    remedy: 'Name the Node in nodevip.io/node-selector on the Service, if it should have this address.',
  },
  NoLocalEndpoint: {
    meaning: 'Under externalTrafficPolicy Local, the Node has no ready pod of the Service.',
    remedy: 'Run a pod there, or set spec.externalTrafficPolicy to Cluster.',
  },
  NodeNotPinned: { meaning: 'The Service is pinned to an address that the Node does not have.' },
  NoPrivateIP: {
    meaning: 'The Service is private, and the Node has no private address.',
    remedy: 'Use a Node on a LAN, or give this one the address of a VPN as its InternalIP.',
  },
  NoExternalIP: {
    meaning: 'The Node reports no ExternalIP.',
    remedy:
      'Annotate the Node with nodevip.io/external-ips, or let the agent discover it. k3s takes --node-external-ip, but a server then also needs --advertise-address with its own address, or pods lose the API.',
  },
};

/** Why an address is left out. */
export const ADDRESS_REASONS = {
  InvalidAddress: {
    meaning: 'It is not a plain IP address.',
    remedy: 'Write it like 203.0.113.7 or 2001:db8::7, without a mask, a port or leading zeros.',
  },
  UnusableAddress: {
    meaning: 'It is an unspecified, loopback, link-local, multicast or broadcast address.',
    remedy: 'Use an address that clients can reach.',
  },
  DeniedAddress: {
    meaning: 'It is inside --deny-cidrs.',
    remedy: 'Use another address, or change that setting.',
  },
  AddressNotAllowed: {
    meaning: 'It is outside --allow-cidrs.',
    remedy: 'Use another address, or change that setting.',
  },
  InternalIP: {
    meaning: 'It is the InternalIP of a Node, and kube-vip would delete it from that interface.',
    remedy: 'Use an address that is on no interface, or serve this one with nodevip direct.',
  },
  OnInterface: {
    meaning: "A Node's agent found it on an interface, and kube-vip would delete it from there.",
    remedy: 'Use an address that is on no interface, or serve this one with nodevip direct.',
  },
  WasOnInterface: {
    meaning: 'It was on an interface of the Node that names it, as with a lease that has lapsed.',
    remedy: "If the host will not have it again, put it in that Node's annotation nodevip.io/floating-ips.",
  },
  NodeGateway: {
    meaning: "It is a node's default gateway, and kube-vip would answer in the router's place.",
    remedy:
      "Use another address. If kube-vip is meant to have it, put it in any Node's annotation nodevip.io/floating-ips.",
  },
  ApiServerAddress: {
    meaning: 'A node reaches the API server there, and kube-vip would take it over or delete it.',
    remedy:
      "Use another address. If kube-vip is meant to have it, put it in any Node's annotation nodevip.io/floating-ips.",
  },
  AwaitingAgent: {
    meaning: 'No agent has yet looked for it on the interfaces.',
    remedy:
      "Get the agent's pod running on that Node. If none can, run ip address there yourself, and put the Node's addresses that it does not show in its annotation nodevip.io/floating-ips.",
  },
  OtherFamily: {
    meaning: 'The Service does not have its IP family.',
    remedy: 'On a dual-stack cluster, set spec.ipFamilyPolicy to PreferDualStack.',
  },
};
