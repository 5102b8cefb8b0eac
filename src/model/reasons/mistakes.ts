/** What a Service asks for, and will not get. */
export const MISTAKES = {
  UnknownKey: {
    meaning: "A label or annotation looks like one of nodevip's but is none, so it has no effect.",
    remedy: 'Correct its spelling, or remove it.',
  },
  UnknownClass: {
    meaning: "The loadBalancerClass looks like one of nodevip's but is none, so nothing serves the Service.",
    remedy: 'Correct it. The class can change only along with the type, or in a new Service.',
  },
  IgnoredByKubeVip: {
    meaning: 'The Service has kube-vip.io/ignore, so kube-vip does not announce its addresses.',
    remedy: 'Remove that annotation.',
  },
  LeaseWithLocalPolicy: {
    meaning:
      'kube-vip refuses a Service that has both kube-vip.io/leaseName and externalTrafficPolicy Local.',
    remedy:
      "Set the policy to Cluster, which hides clients' addresses from the pods. To keep Local, remove the lease name and give the Service addresses that no other has, or use the class nodevip.io/direct.",
  },
  LocalPolicy: {
    meaning:
      'The Service has externalTrafficPolicy Local. With one leader, kube-vip takes all traffic to one Node, wherever the pods are.',
    remedy: 'Nothing, if every Node that runs kube-vip has a pod. Otherwise set the policy to Cluster.',
  },
  SharingRefused: {
    meaning:
      'From 1.3, kube-vip lets Services share an address only if both have externalTrafficPolicy Cluster and, under svc_election, one lease.',
    remedy:
      'Give both the policy Cluster, and under svc_election one kube-vip.io/leaseName. Or give one of them addresses of its own.',
  },
  EgressAmbiguous: {
    meaning:
      'kube-vip.io/egress has several addresses of one family to choose from, and pods leave by only one.',
    remedy: 'Narrow the Service to one Node with nodevip.io/node-selector, and give it no other address.',
  },
  PinIgnored: {
    meaning:
      "The Service pins an address with another load balancer's annotation, which kube-vip does not read.",
    remedy: 'Move the address to nodevip.io/extra-ips, or opt the Service out if the other should serve it.',
  },
  DhcpReplaced: {
    meaning: 'The Service asks kube-vip for an address by DHCP, and gets the listed addresses instead.',
    remedy: 'For DHCP, opt the Service out and then set the address again. It cannot have both.',
  },
  FamilyMissing: {
    meaning: 'The Service requires both IP families, and has addresses of only one.',
    remedy: 'Give a Node an external address of the other family, or set ipFamilyPolicy to PreferDualStack.',
  },
};
