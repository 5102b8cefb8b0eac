/** What `direct` says beside the reasons that it shares with the webhook. */
export const DIRECT_REASONS = {
  Published: { meaning: 'The status lists the addresses of the Nodes, and follows them.' },
  ReservedPort: {
    meaning: 'The Service has a port that the nodes need themselves, so it gets no address.',
    remedy: 'Use another port, with the old one as targetPort, or change --reserved-ports.',
  },
  ProxyModeIPVS: {
    meaning:
      'kube-proxy runs in IPVS mode, where publishing node addresses breaks traffic between the nodes.',
    remedy:
      'Run kube-proxy in nftables or iptables mode, then reboot the node or delete its interface kube-ipvs0.',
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
    remedy: 'Set it to auto, external, internal or both, or remove it.',
  },
  Classless: {
    meaning: 'The Service has no loadBalancerClass, and direct takes only its own class.',
    remedy: 'Create it again with the class nodevip.io/direct, or turn on --claim-classless.',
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
  'ProxyModeIPVS',
  'StatusContested',
  'WriteRefused',
  'PortConflict',
  'TooManyAddresses',
  'InvalidAddressKind',
  'InvalidNodeSelector',
  'ExtraNotAllowed',
  'OverLimit',
  'NodeFlapping',
  'DiscoveryFailing',
];
