/** What `probe` gives as the likely cause of a miss, beside the reasons that `status` would give. */
export const PROBE_CAUSES = {
  RouterNotForwarding: {
    meaning: 'The address is on a router, which drops the port or forwards it to another machine.',
    remedy:
      "Forward the port to the same port of the Node's private address. In a cloud, open it in the security group.",
  },
  FirewallBlocks: {
    meaning: 'A firewall drops or rejects the port, or no proxy serves it on the node.',
    remedy:
      "Open the port in the provider's firewall, the node's forwarding rules and any NetworkPolicy. Check that kube-proxy runs.",
  },
  AddressUnannounced: {
    meaning: 'No Node has the address on an interface, and kube-vip announces it on none.',
    remedy: 'Check that kube-vip runs and serves this Service, or route the address to a node.',
  },
  PodRefuses: {
    meaning: 'The pods are ready, but may not listen where the Service sends the traffic.',
    remedy: "Check the Service's targetPort, and that the program listens on more than localhost.",
  },
  Exposed: {
    meaning: 'A Service with only private addresses answers on a public one.',
    remedy:
      'Under direct, annotate it with nodevip.io/addresses=private. Otherwise set allocateLoadBalancerNodePorts to false and loadBalancerSourceRanges, and remove any forward on the router.',
  },
};

/** Why `probe` cannot judge an address and port. */
export const PROBE_LIMITS = {
  NotTCP: { meaning: 'Without sending data, an open UDP or SCTP port looks like a closed one.' },
  NoRoute: {
    meaning: 'This machine is not on the network of the address, or lacks its IP family.',
    remedy: 'Run probe on a machine that is.',
  },
  OnNode: {
    meaning: "This is a node or a pod, where the node's own proxy would answer, whatever the network does.",
    remedy: 'Run probe on a machine outside the cluster.',
  },
  SameLAN: {
    meaning: "This machine is on the nodes' side of the router, which treats it unlike a stranger.",
    remedy: "Run probe from another network, such as a phone's hotspot.",
  },
  SourceRanges: {
    meaning: 'The Service has loadBalancerSourceRanges, and this machine may be outside them.',
    remedy: 'Run probe from an address inside them.',
  },
  OnlyHostname: { meaning: 'The status has a hostname and no address.' },
  PortShared: { meaning: 'Another Service or a program of the host has this port there, and would answer.' },
};
