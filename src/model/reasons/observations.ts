/** What only a look at the whole cluster can show. */
export const OBSERVATIONS = {
  Stale: {
    meaning: 'The stored value is not the wanted one.',
    remedy: 'The sweeper corrects this within seconds. If it lasts, repair the install or run nodevip sweep.',
  },
  StatusStale: {
    meaning: 'The status does not list the addresses that direct should publish.',
    remedy: 'direct corrects this within seconds. If it lasts, check that its pods run, and read their log.',
  },
  DeletionStuck: {
    meaning:
      "The Service is being deleted, and waits for a load balancer that has been turned off, such as k3s's ServiceLB.",
    remedy: 'Remove that finalizer.',
  },
  ServiceLBOn: {
    meaning: "k3s's ServiceLB runs, and overwrites the status of every LoadBalancer, even one with a class.",
    remedy:
      'On every k3s server, add servicelb to disable: in /etc/rancher/k3s/config.yaml, and restart k3s.',
  },
  ServiceLBLeftOver: {
    meaning:
      'ServiceLB is off, but its pods still take ports on the nodes. With --disable-cloud-controller, k3s never deletes them.',
    remedy: 'Delete its DaemonSets.',
  },
  LeftPublished: {
    meaning:
      'direct is gone, but its addresses are still in the status, so kube-proxy goes on taking those ports from the nodes.',
    remedy: 'Install direct again, or remove what it wrote from every Service.',
  },
  NatNotServed: {
    meaning: 'The Node is behind NAT, and the Service has only its public address, where no packet arrives.',
    remedy: 'Set nodevip.io/addresses and direct.addresses to auto, their default.',
  },
  NoLongerManaged: {
    meaning:
      'The Service left the scope, so its addresses no longer follow the Nodes. kube-vip goes on announcing the last ones.',
    remedy:
      'If a change of the settings did this, undo it. Otherwise opt the Service in again, or give it another address or type.',
  },
  NoEndpoints: {
    meaning: 'The Service has no ready endpoint, so nothing answers on its addresses.',
    remedy: 'Check that its selector matches pods, and that they are ready.',
  },
  InternalIPInStatus: {
    meaning:
      "The status lists InternalIPs, as k3s's ServiceLB leaves them, and kube-vip will take them from their nodes.",
    remedy:
      'Clear the status, best before kube-vip starts. A node that has lost its address needs its network restarted.',
  },
  AnnouncedAsInternalIP: {
    meaning:
      'The kubelet takes an address that kube-vip announces for its own. nodevip then drops it, kube-vip removes it, and it starts again.',
    remedy: "Start the kubelet, or k3s, with --node-ip set to the node's own address.",
  },
  NotReadyButListed: {
    meaning: 'The Node is not Ready, and Services still list its address.',
    remedy: 'Repair the Node, or exclude it. The setting notReadyGrace drops such Nodes by itself.',
  },
  NoReport: {
    meaning:
      'The Node has no readable report from its agent, so its own addresses are unknown and no new one of it is listed.',
    remedy:
      "Find out why the agent's pod does not run there, or read its log. If none can run, run ip address there yourself, and put the Node's addresses that it does not show in its annotation nodevip.io/floating-ips.",
  },
  AgentRefused: {
    meaning: "The cluster refuses the agent's pods, so no new address is listed for kube-vip.",
    remedy:
      "Set the chart value agent.namespace to a namespace that allows the host's network, such as one labelled pod-security.kubernetes.io/enforce=privileged. agent.enabled=false does without the agent, and without its guard.",
  },
  Unguarded: {
    meaning:
      'The agent is off, so kube-vip can be given an address that a node has on an interface, and delete it.',
    remedy:
      "Set the chart value agent.enabled=true. Or run ip address on each node, and put the addresses that it shows in settings.denyCidrs and the others in the Node's annotation nodevip.io/floating-ips.",
  },
  HostsUnseen: {
    meaning:
      "The agent is off, so direct can give a Service a port that a node's own program uses, and cannot see a proxy in IPVS mode.",
    remedy:
      'Set the chart value agent.enabled=true. Or put the ports that your nodes listen on in direct.reservedPorts.',
  },
  OwnerUndecided: {
    meaning:
      "kube-vip had the address before the agent first looked, and nothing shows whether it was the host's. It stays listed.",
    remedy:
      "Look in the host's network configuration. If the address is not there, it floats: say so with the command. If it is, kube-vip will delete it with the Service: open the node's console, put the address in settings.denyCidrs, and restart the node's network.",
  },
  AgentNotRunning: {
    meaning: 'A Ready Node has no running agent, so a change of its addresses would go unseen.',
    remedy: 'Find the pod that is not ready, and read its Events and log.',
  },
  DiscoveryFailing: {
    meaning: "The agent cannot discover the Node's public address, so a change of it would go unseen.",
    remedy: 'Check that the node can reach the sources in agent.discover, or add another.',
  },
  DiscoveredSeveral: {
    meaning:
      'Readings give more than one public address: the node has two lines, or a source is wrong. The first one stays.',
    remedy: 'If connections come in on another, set nodevip.io/external-ips.',
  },
  DiscoveredDiffers: {
    meaning: "The discovered address is not the ExternalIP in the Node's status. The discovered one is used.",
    remedy:
      'If the status is out of date, nothing needs doing. If the node goes out by another address than it is reached on, set nodevip.io/external-ips.',
  },
  LeaseNotShared: {
    meaning: 'Services share an address but not a kube-vip.io/leaseName.',
    remedy:
      'kube-vip runs with svc_election=true, where two Nodes can then announce one address. ' +
      'Give them the same kube-vip.io/leaseName, as NAMESPACE/NAME across namespaces, and externalTrafficPolicy Cluster.',
  },
  WebhookNotRegistered: {
    meaning: 'The API server does not know of the webhook.',
    remedy: 'Install nodevip, or apply its manifests again.',
  },
  WebhookStopped: {
    meaning: 'No replica is running, so new Services are stored without a value.',
    remedy: 'Scale the Deployment up, or find out why its pods are not ready.',
  },
  WebhookUnreachable: {
    meaning: 'The webhook does not answer the API server.',
    remedy:
      'The log of the API server has the cause, after "failed calling webhook". Check that the control plane can reach port 8443 of the pods.',
  },
  BrokenCaBundle: {
    meaning: 'The API server cannot trust the certificate of the webhook, and skips it silently.',
    remedy:
      'A running replica restores its own caBundle within seconds, so look for a tool that overwrites it. ' +
      'With a certificate of your own, set the chart value tls.caBundle to the CA that signed it.',
  },
  WrongCertificate: {
    meaning: 'The certificate is not for the name that the API server calls.',
    remedy: 'Issue it again for that name, such as with nodevip certs.',
  },
  CertificateExpiring: {
    meaning: 'A certificate has expired, or soon will.',
    remedy: 'Renew a certificate of your own. For a self-managed one, the log says why renewal fails.',
  },
  SelectorMismatch: {
    meaning: 'The selectors of the webhook differ from the settings.',
    remedy: 'Set settings.serviceSelector and settings.watchNamespaces in the chart, which renders both.',
  },
  ReplicasNotReady: {
    meaning: 'A Deployment has fewer ready replicas than it should.',
    remedy: 'Scale the Deployment up, or find out why its pods are not ready.',
  },
  ImageNotPulled: {
    meaning: 'The node cannot pull the image, so the pods do not start.',
    remedy:
      'Set the chart values image.repository and image.tag to an image that the nodes can pull, with imagePullSecrets if it is private. One that you built must be pushed, or imported on every node: docker save IMAGE | sudo k3s ctr images import -',
  },
  NoLeader: {
    meaning: 'No replica holds the Lease, so nothing follows changes.',
    remedy: 'A handover takes up to 15 s. If it lasts, check that the pods run, and read their log.',
  },
  VersionMismatch: {
    meaning:
      "The pods run another version of nodevip than the chart's, which may lack its commands and settings.",
    remedy:
      "Unset the chart's image.tag and image.digest. If you build the image, load the chart's version on every node, then restart the pods.",
  },
  SettingsDiffer: {
    meaning: 'The leader runs with other settings than this report.',
    remedy: 'Drop the flags and variables that differ or, if the ConfigMap was edited, restart the pods.',
  },
  SweepFailing: {
    meaning: 'The CronJob is not sweeping.',
    remedy: 'Run nodevip sweep to see the error, and check that the CronJob is on and its pods can start.',
  },
  ControllerNotInstalled: {
    meaning: 'The class of the Service names an optional controller that is not installed.',
    remedy: 'Turn the controller on in the chart.',
  },
  AddressPending: {
    meaning: 'An optional controller has not given the Service an address.',
    remedy: 'The Events of the Service, or else the log of the controller, say why.',
  },
};
