/** How kube-vip can fail to follow a value that is right. */
export const ANNOUNCEMENT_PROBLEMS = {
  NotAnnounced: {
    meaning: 'status.loadBalancer does not match the annotation.',
    remedy:
      'Check that the Service has endpoints, and that kube-vip runs with --services and serves this class. Then read its log, and restart it.',
  },
  AddressLost: {
    meaning: 'The status lists an address, but the agents find it on no Node.',
    remedy: 'Check that the Service has endpoints and that kube-vip runs. Then restart kube-vip.',
  },
  AddressDuplicated: {
    meaning: 'More than one Node announces an address.',
    remedy:
      'Restart kube-vip. Under svc_election, give Services that share an address the same kube-vip.io/leaseName.',
  },
  NoPodOnLeader: {
    meaning:
      'The Service has externalTrafficPolicy Local, and the Node that kube-vip takes its traffic to has no ready pod.',
    remedy:
      'Set the policy to Cluster, or run a pod on every Node that runs kube-vip, or use the class nodevip.io/direct.',
  },
};
