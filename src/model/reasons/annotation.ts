/** What became of a Service. Every decision has exactly one. */
export const OUTCOMES = {
  Managed: { meaning: 'The value follows the Nodes.' },
  Held: {
    meaning: 'No Node gives an address, or a change would cost a node its own, so the stored addresses stay.',
    remedy: 'Give an eligible Node a usable ExternalIP.',
  },
  NoAddress: {
    meaning: 'No Node gives an address, and none is stored that could stand in.',
    remedy: 'Give an eligible Node a usable ExternalIP.',
  },
  NotSynced: {
    meaning: 'The replica had not yet read the Nodes, so it added nothing.',
    remedy: 'Wait: the sweeper adds the value.',
  },
  TooLarge: {
    meaning: 'The value would take the annotations past the limit of 256 KiB.',
    remedy: 'Shorten the other annotations, or list fewer Nodes with nodevip.io/node-selector.',
  },
  OverLimit: {
    meaning:
      'The Service or its namespace is past a limit, so it keeps the addresses that it has and gets no new ones.',
    remedy: 'Get below the limit that the message names.',
  },
  WriteRefused: {
    meaning: "The API server, an admission policy or another webhook refuses nodevip's write.",
    remedy: "Exempt nodevip's ServiceAccount from what the message names.",
  },
  OwnedByAnotherInstall: {
    meaning: 'Another install of nodevip wrote this annotation, so it is left alone.',
    remedy: 'Keep the selectors of the installs apart. If the other is gone, run nodevip sweep --adopt.',
  },
  Paused: {
    meaning: 'The Service is paused, and is left exactly as it is.',
    remedy: 'Remove the annotation nodevip.io/paused.',
  },
  Deleting: { meaning: 'The Service is being deleted, and is left exactly as it is.' },
  NotSelected: {
    meaning: 'The labels of the Service do not match the service selector.',
    remedy: 'Label the Service.',
  },
  NamespaceNotWatched: {
    meaning: 'The namespace is not among the watched ones.',
    remedy: 'Add it to --watch-namespaces.',
  },
  NotLoadBalancer: {
    meaning: 'The type of the Service is not LoadBalancer.',
    remedy: 'Set spec.type to LoadBalancer.',
  },
  OtherClass: {
    meaning: 'The loadBalancerClass names another implementation.',
    remedy:
      'The class cannot be edited: create the Service again without it, or change --load-balancer-class.',
  },
};

/** Whatever else is said about a Service. */
export const NOTICES = {
  InvalidNodeSelector: {
    meaning: 'nodevip.io/node-selector cannot be read, so it matches no Node.',
    remedy: 'Write it as for kubectl get nodes -l.',
  },
  InvalidPause: {
    meaning: 'nodevip.io/paused is neither "true" nor "false", so the Service is not paused.',
    remedy: 'Set it to "true", or remove it.',
  },
  LoadBalancerIPIgnored: {
    meaning: 'spec.loadBalancerIP is not listed, and the annotation overrides it.',
    remedy: 'Move the address to nodevip.io/extra-ips, or turn on --include-load-balancer-ip.',
  },
  ValueReplaced: {
    meaning: 'A value that someone else wrote was replaced.',
    remedy: 'Put your own addresses in nodevip.io/extra-ips.',
  },
  RivalWriter: {
    meaning: 'Another program keeps writing a value of its own.',
    remedy: 'Stop the program that the message names, or opt the Service out.',
  },
  UnsafeValue: {
    meaning:
      "The list has a node's own address, which kube-vip deletes at the next change, at a failover, or with the Service.",
    remedy:
      "Open that node's console, to restart its network afterwards. Then put the address in settings.denyCidrs, and give the Service one that is on no interface, or create it again with the class nodevip.io/direct. " +
      "If the address is not the host's after all, put it in the Node's annotation nodevip.io/floating-ips.",
  },
  NodeFlapping: {
    meaning:
      'A Node changed its addresses more than --flap-limit times in a minute, and is held until it has been steady for 30 s.',
    remedy: 'Find what keeps changing them, or fix them with the Node annotation nodevip.io/external-ips.',
  },
  PortConflict: {
    meaning: 'Another Service uses the same address, port and protocol, and only one can get the traffic.',
    remedy: 'Change a port, or give the two different Nodes with nodevip.io/node-selector.',
  },
  ValueChanged: { meaning: 'The sweeper wrote a new value, or direct published other addresses.' },
  ValueRemoved: { meaning: 'The Service left the scope, so the sweeper removed the value that we wrote.' },
};
