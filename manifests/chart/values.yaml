# docs/chart.md describes every value.

# Names every object, whatever the release is called. A second install in one cluster needs a name of its own.
name: nodevip

image:
  repository: nodevip
  # Empty means the chart's appVersion.
  tag: ''
  # Empty means none, except that a released chart pins its own image.
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each key is a flag of `nodevip serve`, in camel case.
settings:
  annotationKey: kube-vip.io/loadbalancerIPs
  # The Nodes whose external IPs are listed, as for `kubectl get nodes -l`. Empty selects all.
  nodeSelector: svccontroller.k3s.cattle.io/enablelb=true
  # The Services to manage, with matchLabels and matchExpressions. {} selects all. Unset means
  #   matchLabels: {enablezlan: 'true'}
  # which is not written here because Helm would merge it into your own selector.
  serviceSelector: null
  # Empty means all.
  watchNamespaces: []
  loadBalancerClass: kube-vip.io/kube-vip-class
  gatewayLabel: zlanip
  defaultGateway: ''
  includeLoadBalancerIp: false
  allowCidrs: []
  denyCidrs: []
  # kube-vip deletes listed addresses from interfaces. Read docs/kube-vip.md before turning this on.
  allowInternalIps: false
  # Empty keeps NotReady Nodes for ever.
  notReadyGrace: ''
  settle: 250ms
  # A Node whose addresses change more often than this in a minute is held until it is steady. 0 turns it off.
  flapLimit: 5
  nodeWatchTimeout: 30
  serviceWatchTimeout: 40
  noSweep: false
  # Only warn when kube-vip does not follow a change. Also drops the right below.
  noNudge: false
  shutdownDelay: 5s
  logLevel: info

# The right to annotate EndpointSlices. A nudge needs it only for a Service without a selector, or while
# Kubernetes' EndpointSlice controller is behind.
nudgeEndpointSlices: true

# With none of these set, nodevip issues and renews its own certificates.
tls:
  # A Secret with tls.crt and tls.key, and the PEM text of the CA that signed them.
  existingSecret: ''
  caBundle: ''
  certManager:
    enabled: false
    # Empty makes a self-signed CA for this install.
    issuerRef: {}
  # PEM text. When set, callers of the webhook need a client certificate from this CA.
  clientCa: ''

webhook:
  # Without kube-vip, turn this off: there is then no webhook, sweeper, certificate or CronJob.
  enabled: true
  annotations: {}

# On a cluster of one node set 1, or the disruption budget will hold up `kubectl drain`.
replicas: 2
podDisruptionBudget:
  enabled: true

resources:
  requests:
    cpu: 20m
    memory: 128Mi
  limits:
    memory: 384Mi

# Must exceed settings.shutdownDelay.
terminationGracePeriodSeconds: 30

# These apply to every pod of the install. The agent takes only the last two.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ''
podAnnotations: {}
podLabels: {}

# A periodic `nodevip sweep`, which repairs Services even while no replica runs.
cronJob:
  enabled: true
  schedule: '*/15 * * * *'
  activeDeadlineSeconds: 600

# Both need the Prometheus Operator's CRDs.
metrics:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

# Runs on every node, and reports the addresses that only the node can see.
agent:
  # Without it, kube-vip can be given an address that a node has on an interface, and will delete it from there.
  enabled: true
  # It needs the host's network, which Pod Security forbids in a restricted namespace.
  namespace: kube-system
  # Where to learn the node's public address, tried in order: interface, router, stun:HOST:PORT or a URL. Empty turns it off.
  discover: []
  discoverInterval: 30s
  # kube-vip's vip_subnet, if that is not 32 or 128, so that the agent knows kube-vip's addresses.
  vipSubnet: ''
  resources:
    requests:
      cpu: 5m
      memory: 64Mi
    limits:
      memory: 192Mi

# The optional controllers. Each gets its own Deployment, ServiceAccount and Lease, and has a page in docs/.
direct:
  enabled: false
  replicas: 1
  # Also take LoadBalancers that have no class, except those that the webhook manages.
  claimClassless: false
  # private, external, internal, both, or auto: a Node's ExternalIPs, else its InternalIPs.
  addresses: auto
  # Let a Service with nodevip.io/forward: "true" open its ports to the internet on the nodes' router.
  forwarding: false
  # The gateway label and nodevip.io/extra-ips count only inside these ranges.
  extraCidrs: []
  # Ports that no Service may have even where no host uses them, such as 25,5000-5010,53/udp.
  reservedPorts: ''
  # Ports that Services may take from the hosts' own programs.
  allowHostPorts: ''

ciliumEgress:
  enabled: false
  replicas: 1
  # The Node label that the policies select on. With kubernetes.io/hostname, Nodes need no label of yours.
  hostLabel: kube-vip.io/host

tailscale:
  enabled: false
  replicas: 1
  # Also take LoadBalancers that have no class, except those that the webhook manages.
  claimClassless: false
  proxyNamespace: tailscale
  # Empty means the pinned official image.
  proxyImage: ''
  # The URL of a Headscale. Empty means Tailscale's own.
  loginServer: ''
  setExternalIps: false

allocator:
  enabled: false
  replicas: 1
  # Also take LoadBalancers that have no class, except those that the webhook manages.
  claimClassless: false
  apiUrl: ''
  # A Secret of yours in the release's namespace, which holds the API's bearer token.
  tokenSecret:
    name: allocator-token
    key: token
  # PEM text of a private CA that signed the API's certificate.
  caBundle: ''
