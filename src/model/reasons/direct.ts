/** What `direct` says beside the reasons that it shares with the webhook. */
export const DIRECT_REASONS = {
  Published: { meaning: 'The status lists the addresses of the Nodes, and follows them.' },
  HostPortInUse: {
    meaning:
      "A program on the Node has one of the Service's ports, or it is a NodePort, and only one of them can answer there.",
    remedy:
      'Use another port, with the old one as targetPort, or stop the program. To take its port, put it in the chart value direct.allowHostPorts.',
  },
  ReservedPort: {
    meaning:
      'The Service has a port in --reserved-ports, or one that nodes often need on a Node that no agent has reported on.',
    remedy:
      'Use another port, with the old one as targetPort, run the agent, or change the chart value direct.reservedPorts or direct.allowHostPorts.',
  },
  HoldEnded: {
    meaning: "No Node has a published address any more, so it may be a stranger's, and was withdrawn.",
    remedy: 'Give the Service a Node with an address.',
  },
  ProxyModeIPVS: {
    meaning:
      "kube-proxy in IPVS mode, or kube-router's proxy, would bind the published addresses on every node, which breaks traffic between them.",
    remedy:
      'Run kube-proxy in nftables or iptables mode, then reboot the node or delete its interface kube-ipvs0 or kube-dummy-if.',
  },
  CiliumDropsTraffic: {
    meaning:
      'This release of Cilium would drop all other traffic to the addresses of a Service without a class.',
    remedy:
      'Upgrade Cilium to 1.19.5 or later, set its defaultLBServiceIPAM=none, or use the class nodevip.io/direct.',
  },
  StatusContested: {
    meaning: 'Another controller keeps rewriting status.loadBalancer, so direct tries only now and then.',
    remedy:
      'Turn the other controller off, or keep it from this Service. On k3s, start the servers with --disable=servicelb.',
  },
  TooManyAddresses: {
    meaning: 'The Nodes give more addresses than one Service may have, so some Nodes are left out.',
    remedy: 'Choose fewer Nodes with nodevip.io/node-selector.',
  },
  InvalidAddressKind: {
    meaning: 'nodevip.io/addresses cannot be read, so the published addresses stay as they are.',
    remedy: 'Set it to auto, private, external, internal or both, or remove it.',
  },
  NotPrivate: {
    meaning: 'The Service is meant to be private, and gets no address until no public client can reach it.',
    remedy:
      'Remove its nodePorts, spec.externalIPs and public source ranges, and do not set allocateLoadBalancerNodePorts to true.',
  },
  PublicAddressRefused: {
    meaning: 'The Service may have only private addresses, so its public extra address is left out.',
    remedy: 'Remove that address.',
  },
  PinNotMet: {
    meaning: 'The Service is pinned to an address that direct cannot give it.',
    remedy: "Pin it to a Node's address or to one inside --extra-cidrs, or remove the pin.",
  },
  SourceRangesBypassed: {
    meaning: 'A NodePort or external IP that the Service asks for answers clients outside its source ranges.',
    remedy:
      'Remove each nodePort and spec.externalIPs, and do not set allocateLoadBalancerNodePorts to true.',
  },
  NoSourceRange: {
    meaning:
      'kube-proxy lets in every client of an IP family that has no source range, so that family gets no address.',
    remedy: 'Add a range of that family, or make the Service single-stack.',
  },
  PrivateAddressListed: {
    meaning:
      'The Service can have no companion, so its status lists private addresses too, and they may reach DNS.',
    remedy: 'Give it a selector or room in the quota, or set nodevip.io/addresses to both.',
  },
  HiddenFromKubeProxy: {
    meaning:
      'A label makes kube-proxy ignore the Service, so traffic to its addresses reaches the host and no pod.',
    remedy: 'Remove the label, unless another proxy serves the Service.',
  },
  OverGatewayLimit: {
    meaning: "The status lists more addresses than a Gateway's can hold. The public ones come first.",
    remedy: 'If a Gateway copies it, choose fewer Nodes with nodevip.io/node-selector.',
  },
  Forwarded: { meaning: "The router now forwards the Service's ports to this Node." },
  NotForwarded: {
    meaning: 'The Service has nodevip.io/forward, and the router does not forward all of its ports.',
    remedy:
      'Turn on UPnP or NAT-PMP in the router, allow these ports there and remove any other forward of them. Or make the forward by hand, and remove the annotation.',
  },
  ForwardAtRisk: {
    meaning:
      'A router sends each port to one Node, and a Node behind this one cannot answer. If it is that one, the public address is dead.',
    remedy:
      'Let nodevip move the forward, with nodevip.io/forward, or name the Node that you forward to in nodevip.io/node-selector.',
  },
  Classless: {
    meaning: 'The Service has no loadBalancerClass, and direct takes only its own class.',
    remedy: 'Create it again with the class nodevip.io/direct, or turn on --claim-classless.',
  },
  FinalizerRemoved: {
    meaning: "direct removed the finalizer that k3s's ServiceLB had left, so the Service can be deleted.",
  },
  ManagedByWebhook: {
    meaning: 'The Service has no class and opted in to the webhook, so direct leaves it to kube-vip.',
  },
};

export const DIRECT_ADDRESS_REASONS = {
  ExtraNotAllowed: {
    meaning: 'It comes from the Service and is outside --extra-cidrs, so direct does not publish it.',
    remedy:
      'Add its range to --extra-cidrs, if whoever can edit Services may take any address in that range.',
  },
};

/** The values of the gauge's label. */
export const DIRECT_STATES = [
  'Published',
  'Paused',
  'Held',
  'NoAddress',
  'ReservedPort',
  'HostPortInUse',
  'HoldEnded',
  'AwaitingAgent',
  'ProxyModeIPVS',
  'CiliumDropsTraffic',
  'StatusContested',
  'WriteRefused',
  'PortConflict',
  'TooManyAddresses',
  'InvalidAddressKind',
  'InvalidNodeSelector',
  'ExtraNotAllowed',
  'NotPrivate',
  'PinNotMet',
  'SourceRangesBypassed',
  'PrivateAddressListed',
  'OverLimit',
  'NodeFlapping',
  'DiscoveryFailing',
  'NotForwarded',
];
