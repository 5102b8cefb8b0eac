# Rendered from manifests/chart by `npm run manifests`. Change the chart, not this file.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  # Unlike minAvailable, these let a lone replica or a broken one be evicted.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nodevip
      app.kubernetes.io/instance: "nodevip"
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kube-system"
  name: "nodevip-agent"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
---
# No data, so that applying this again does not wipe the certificates.
apiVersion: v1
kind: Secret
metadata:
  namespace: "nodevip-system"
  name: "nodevip-tls"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
# An empty value means the default, except that an empty NODE_LABEL or SERVICE_LABEL selects all.
# SERVICE_LABEL and NODEVIP_WATCH_NAMESPACES must agree with the selectors of the MutatingWebhookConfiguration.
data:
  ANNOTATION_KEY: "kube-vip.io/loadbalancerIPs"
  NODEVIP_ALLOW_CIDRS: ""
  NODEVIP_ALLOW_INTERNAL_IPS: "false"
  NODEVIP_CLIENT_CA_FILE: ""
  NODEVIP_DENY_CIDRS: ""
  NODEVIP_FLAP_LIMIT: "5"
  NODEVIP_INCLUDE_LOAD_BALANCER_IP: "false"
  NODEVIP_LOAD_BALANCER_CLASS: "kube-vip.io/kube-vip-class"
  NODEVIP_LOG_LEVEL: "info"
  NODEVIP_NAME: "nodevip"
  NODEVIP_NOT_READY_GRACE: ""
  NODEVIP_NO_NUDGE: "false"
  NODEVIP_NO_SWEEP: "false"
  NODEVIP_NO_WEBHOOK: "false"
  NODEVIP_REQUIRE_AGENT: "true"
  NODEVIP_SETTLE: "250ms"
  NODEVIP_SHUTDOWN_DELAY: "5s"
  NODEVIP_SYSTEM_NAMESPACE: "nodevip-system"
  NODEVIP_TLS_CERT_FILE: ""
  NODEVIP_TLS_KEY_FILE: ""
  NODEVIP_WATCH_NAMESPACES: ""
  NODE_LABEL: "svccontroller.k3s.cattle.io/enablelb=true"
  NODE_REQUEST_TIMEOUT: "30"
  SERVICE_LABEL: "enablezlan=true"
  SERVICE_REQUEST_TIMEOUT: "40"
  ZERO_GATEWAY_IP: ""
  ZLAN_GATEWAY_IP_KEY: "zlanip"
---
# RBAC cannot say "its own Node". The policy below does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nodevip-agent"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch, patch]
  # To tell kube-vip's addresses from the host's. A kubelet may read them too.
  - apiGroups: ['']
    resources: [services]
    verbs: [list]
---
# For where Kubernetes does not copy the Service's label to its EndpointSlices, as when it has no selector.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nodevip-nudge"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
rules:
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [services]
    verbs: [get, list, watch, patch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  # The ValidatingAdmissionPolicy of the same name narrows this to the caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: ["nodevip"]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nodevip-agent"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nodevip-agent"}
subjects:
  - {kind: ServiceAccount, namespace: "kube-system", name: "nodevip-agent"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nodevip-nudge"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nodevip-nudge"}
subjects:
  - {kind: ServiceAccount, namespace: "nodevip-system", name: "nodevip"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nodevip"}
subjects:
  - {kind: ServiceAccount, namespace: "nodevip-system", name: "nodevip"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
# A create by name allows no POST: only a PUT or a server-side apply that brings back a deleted object.
rules:
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: ["nodevip"]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["nodevip"]
    verbs: [get, update, create]
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: ["nodevip-tls"]
    verbs: [get, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "nodevip"}
subjects:
  - {kind: ServiceAccount, namespace: "nodevip-system", name: "nodevip"}
---
apiVersion: v1
kind: Service
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/instance: "nodevip"
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: ops, port: 8080, targetPort: ops}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "kube-system"
  name: "nodevip-agent"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodevip
      app.kubernetes.io/instance: "nodevip"
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate:
      # A report outlasts its agent, so many may restart at once.
      maxUnavailable: 25%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: nodevip
        app.kubernetes.io/name: nodevip
    spec:
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: nodevip-agent
      terminationGracePeriodSeconds: 30
      hostNetwork: true
      # The host's resolver, so that discovery does not depend on the cluster's.
      dnsPolicy: Default
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # A full node must still make room, or its address is never listed.
      priorityClassName: system-node-critical
      containers:
        - args:
          - agent
          imagePullPolicy: IfNotPresent
          name: agent
          resources:
            limits:
              memory: 192Mi
            requests:
              cpu: 5m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          image: "nodevip:0.2.0"
          env:
            - name: NODEVIP_NODE_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
            - {name: NODEVIP_DISCOVER, value: ""}
            - {name: NODEVIP_DISCOVER_INTERVAL, value: "30s"}
            - {name: NODEVIP_VIP_SUBNET, value: ""}
            - {name: NODEVIP_LOG_LEVEL, value: "info"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 2
  # An old pod stays until kube-proxy has had time to route to the new one.
  minReadySeconds: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: nodevip
      app.kubernetes.io/instance: "nodevip"
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/instance: nodevip
        app.kubernetes.io/name: nodevip
      annotations:
        checksum/settings: 6b030fe5e0572439b4d022f4e4ee4c9dd701c9aa40c9add4e3998276d4b775a4
    spec:
      serviceAccountName: "nodevip"
      # Service links would add variables such as NODEVIP_PORT, which look like settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          # Pods that a rollout is about to end must not count, or the new ones can end up together.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: nodevip
              app.kubernetes.io/instance: "nodevip"
              app.kubernetes.io/component: webhook
      containers:
        - name: serve
          image: "nodevip:0.2.0"
          imagePullPolicy: IfNotPresent
          args: [serve]
          envFrom:
            - configMapRef:
                name: "nodevip"
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 20m
              memory: 128Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          ports:
            - {name: https, containerPort: 8443}
            - {name: ops, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: 3
          # Patient, because a restart cures little and costs a fresh list of every Node and Service.
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: batch/v1
kind: CronJob
metadata:
  namespace: "nodevip-system"
  name: "nodevip-sweep"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  schedule: "*/15 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 600
      backoffLimit: 2
      template:
        metadata:
          labels:
            app.kubernetes.io/component: sweep
            app.kubernetes.io/instance: nodevip
            app.kubernetes.io/name: nodevip
        spec:
          serviceAccountName: "nodevip"
          # Service links would add variables such as NODEVIP_PORT, which look like settings.
          enableServiceLinks: false
          terminationGracePeriodSeconds: 30
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          restartPolicy: Never
          containers:
            - name: sweep
              image: "nodevip:0.2.0"
              imagePullPolicy: IfNotPresent
              args: [sweep]
              envFrom:
                - configMapRef:
                    name: "nodevip"
              resources:
                limits:
                  memory: 384Mi
                requests:
                  cpu: 20m
                  memory: 128Mi
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
webhooks:
  - name: services.nodevip.io
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        namespace: "nodevip-system"
        name: "nodevip"
        path: /mutate
        port: 443
    rules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    # kube-vip's own failover writes pass through here, so an outage of ours must never block a write.
    failurePolicy: Ignore
    timeoutSeconds: 3
    # It sends an Event when it overrules another writer.
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    objectSelector:
      matchLabels:
        enablezlan: "true"
    namespaceSelector: {}
    matchConditions:
      - name: not-our-own-write
        expression: request.userInfo.username != 'system:serviceaccount:nodevip-system:nodevip'
---
# No spec, so that applying this again does not unseat the leader.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: "nodevip-system"
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "nodevip-agent"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    # Spelled out because the server's defaults would otherwise make each apply look like a change.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [nodes]
        operations: [CREATE, UPDATE]
        scope: '*'
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == "system:serviceaccount:kube-system:nodevip-agent"
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    # The API server adds this to a token that is bound to a Pod.
    - expression: >-
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([]) == [object.metadata.name]
      message: An agent may change only the Node that its Pod runs on.
      reason: Forbidden
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        variables.before.all(key, key == "nodevip.io/report" || key in variables.after) &&
        variables.after.all(key, key == "nodevip.io/report" || variables.before[?key] == variables.after[?key])
      message: An agent may change only the annotation nodevip.io/report.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "nodevip-addresses"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector: {}
    matchPolicy: Equivalent
    objectSelector: {}
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [services]
        operations: ["CREATE","UPDATE"]
        scope: Namespaced
  matchConditions:
    - name: has-the-annotation
      expression: >-
        object.metadata.?annotations[?'nodevip.io/addresses'].orValue('').trim() != '' ||
        size(
        object.metadata.?labels.orValue({}).filter(key,
        key in ['nodevip.io/addresses', 'nodevip.io/address'] && object.metadata.labels[key].lowerAscii() == 'private') +
        object.metadata.?annotations.orValue({}).filter(key,
        key.matches(r'(?i)^node-?vip([.]\w+)?/') && !(key in ['nodevip.io/addresses', 'nodevip.io/node-selector']) &&
        object.metadata.annotations[key].trim().lowerAscii() in (key.endsWith('/private') ? ['true'] : ['private']))) > 0
    - name: is-not-direct
      expression: '!(request.userInfo.username == "system:serviceaccount:nodevip-system:nodevip-direct")'
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: className
      expression: object.spec.?loadBalancerClass.orValue('')
    - name: isServed
      expression: >-
        false
    - name: value
      expression: object.metadata.?annotations[?'nodevip.io/addresses'].orValue('')
    - name: kind
      expression: >-
        variables.value.trim().lowerAscii()
    - name: isNewValue
      expression: >-
        oldObject == null || oldObject.metadata.?annotations[?'nodevip.io/addresses'].orValue('') != variables.value
    # What is already stored must not block an edit of something else, such as a finalizer.
    - name: isChecked
      expression: >-
        variables.kind == 'private' &&
        (variables.isNewValue || object.spec != oldObject.spec || object.metadata.?labels != oldObject.metadata.?labels)
    - name: misspelt
      expression: >-
        object.metadata.?labels.orValue({}).filter(key,
        key in ['nodevip.io/addresses', 'nodevip.io/address'] && object.metadata.labels[key].lowerAscii() == 'private') +
        object.metadata.?annotations.orValue({}).filter(key,
        key.matches(r'(?i)^node-?vip([.]\w+)?/') && !(key in ['nodevip.io/addresses', 'nodevip.io/node-selector']) &&
        object.metadata.annotations[key].trim().lowerAscii() in (key.endsWith('/private') ? ['true'] : ['private']))
    - name: wasMisspelt
      expression: >-
        oldObject != null && size(
        oldObject.metadata.?labels.orValue({}).filter(key,
        key in ['nodevip.io/addresses', 'nodevip.io/address'] && oldObject.metadata.labels[key].lowerAscii() == 'private') +
        oldObject.metadata.?annotations.orValue({}).filter(key,
        key.matches(r'(?i)^node-?vip([.]\w+)?/') && !(key in ['nodevip.io/addresses', 'nodevip.io/node-selector']) &&
        oldObject.metadata.annotations[key].trim().lowerAscii() in (key.endsWith('/private') ? ['true'] : ['private']))) > 0
    # A client-side apply of a value that is already there leaves no other trace.
    - name: applied
      expression: object.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue('')
    - name: allocates
      expression: object.spec.?allocateLoadBalancerNodePorts.orValue(false)
    # Nobody owns a nodePort that the API server allocated, and direct removes those.
    - name: asksForNodePorts
      expression: >-
        variables.applied.matches('"nodePort":[1-9]') && object.spec.ports.exists(port, has(port.nodePort)) ||
        variables.applied.contains('"allocateLoadBalancerNodePorts":true') && variables.allocates ||
        dyn(object.metadata).?managedFields.orValue([]).exists(entry,
        entry.?fieldsV1[?'f:spec'][?'f:ports'].orValue({}).exists(key,
        'f:nodePort' in entry.fieldsV1['f:spec']['f:ports'][key]) ||
        variables.allocates && entry.?operation.orValue('') == 'Apply' &&
        entry.?fieldsV1[?'f:spec'][?'f:allocateLoadBalancerNodePorts'].hasValue())
    # Behind 1:1 NAT the source ranges are all that keeps the public from a private address.
    - name: published
      expression: >-
        oldObject != null && variables.kind == 'private' && variables.isServed ?
        oldObject.?status.?loadBalancer.?ingress.orValue([]).map(entry, entry.?ip.orValue('')) : []
    - name: oldRanges
      expression: oldObject.spec.?loadBalancerSourceRanges.orValue([])
    # direct copies the annotation's to the field.
    - name: newRangeLists
      expression: >-
        [object.spec.?loadBalancerSourceRanges.orValue([])] +
        (object.metadata.?annotations[?'service.beta.kubernetes.io/load-balancer-source-ranges'].orValue('').trim() in ['', oldObject.metadata.?annotations[?'service.beta.kubernetes.io/load-balancer-source-ranges'].orValue('').trim()] ? [] : [object.metadata.?annotations[?'service.beta.kubernetes.io/load-balancer-source-ranges'].orValue('').trim().split(',')])
  validations:
    # A warning would come too late: the Service is published at once.
    - expression: variables.kind == 'private' || size(variables.misspelt) == 0 || variables.wasMisspelt
      messageExpression: >-
        variables.misspelt[0] + ' would leave this Service public. Set the annotation (not a label) ' +
        'nodevip.io/addresses to private. [NotPrivate]'
    - expression: "!variables.isNewValue || variables.kind in ['', 'auto', 'private', 'external', 'internal', 'both']"
      message: nodevip.io/addresses must be auto, private, external, internal or both. [InvalidAddressKind]
    - expression: "!variables.isChecked || variables.isServed || object.spec.type in ['ClusterIP', 'ExternalName']"
      message: >-
        nodevip.io/addresses is private, but only nodevip direct can keep a Service private, and
        it is not installed. Set the chart value direct.enabled, and use the class nodevip.io/direct. [NotPrivate]
    - expression: "!variables.isChecked || size(object.spec.?externalIPs.orValue([])) == 0"
      message: nodevip.io/addresses is private, but spec.externalIPs answer every client. Remove them. [NotPrivate]
    - expression: "!variables.isChecked || !variables.isServed || !variables.asksForNodePorts"
      message: >-
        nodevip.io/addresses is private, but a NodePort answers every client. Remove each nodePort, and do not set
        allocateLoadBalancerNodePorts to true. [NotPrivate]
    # As by `kubectl replace`. direct would close them again, but not while it is down, nor at once if it keeps happening.
    - expression: >-
        !variables.isChecked || !variables.isServed || !variables.allocates ||
        oldObject == null || oldObject.spec.?allocateLoadBalancerNodePorts.orValue(true)
      message: >-
        nodevip.io/addresses is private, but this would reopen its NodePorts to every client. Set
        allocateLoadBalancerNodePorts to false. [NotPrivate]
    # kube-proxy lets in every client of a family that has no range.
    - expression: >-
        size(variables.published) == 0 || variables.newRangeLists.all(ranges, ranges == variables.oldRanges ||
        ranges.all(range, range in variables.oldRanges || range.trim().matches(r'(?i)^(10[.].*/([89]|[1-3]\d)|172[.](1[6-9]|2\d|3[01])[.].*/(1[2-9]|[23]\d)|192[.]168[.].*/(1[6-9]|[23]\d)|100[.](6[4-9]|[7-9]\d|1[01]\d|12[0-7])[.].*/[1-3]\d|f[cd][\da-f]{2}:.*/([7-9]|[1-9]\d+))$')) &&
        [false, true].all(isIpv6, ranges.exists(range, range.contains(':') == isIpv6) ||
        !variables.oldRanges.exists(range, range.contains(':') == isIpv6) ||
        !variables.published.exists(ip, ip.contains(':') == isIpv6)))
      message: >-
        nodevip.io/addresses is private, but this would drop its source ranges or add a public one, which opens it behind NAT. Set
        spec.loadBalancerSourceRanges to [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, "fc00::/7"], or to
        ranges within those for each of its IP families. [NotPrivate]
---
# The right to patch an EndpointSlice is the right to redirect its traffic. This leaves only one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "nodevip-nudge"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    # Spelled out because the server's defaults would otherwise make each apply look like a change.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [discovery.k8s.io]
        apiVersions: [v1]
        resources: [endpointslices]
        operations: [UPDATE]
        scope: '*'
  matchConditions:
    - name: our-own-write
      expression: request.userInfo.username == 'system:serviceaccount:nodevip-system:nodevip'
  # Both versions are walked as maps, so fields that Kubernetes adds later are covered too.
  variables:
    - name: bothWays
      expression: '[[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]]'
  validations:
    - message: nodevip may change only the annotation nodevip.io/nudge, not the endpoints or ports.
      reason: Forbidden
      expression: >-
        variables.bothWays.all(pair, pair[0].all(key, key == 'metadata' || (key in pair[1] && pair[0][key] == pair[1][key])))
    - message: nodevip may change only the annotation nodevip.io/nudge, not the rest of the metadata.
      reason: Forbidden
      expression: >-
        variables.bothWays.all(pair, pair[0].metadata.all(key,
          key in ['annotations', 'managedFields', 'resourceVersion'] ||
          (key in pair[1].metadata && pair[0].metadata[key] == pair[1].metadata[key])))
    - message: nodevip may change only the annotation nodevip.io/nudge, not the others.
      reason: Forbidden
      expression: >-
        variables.bothWays.all(pair, pair[0].metadata.?annotations.orValue({}).all(key,
          key == 'nodevip.io/nudge' || pair[0].metadata.annotations[?key] == pair[1].metadata.?annotations[?key]))
---
# The right to patch a webhook configuration is the right to aim it at Pods or Secrets. This leaves only the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Fail
  matchConstraints:
    # Spelled out because the server's defaults would otherwise make each apply look like a change.
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
        operations: [UPDATE]
        scope: '*'
  matchConditions:
    - name: our-own-write
      expression: request.userInfo.username == 'system:serviceaccount:nodevip-system:nodevip'
  # Both versions are walked as maps, so fields that Kubernetes adds later are covered too.
  variables:
    - name: bothWays
      expression: '[[dyn(object), dyn(oldObject)], [dyn(oldObject), dyn(object)]]'
  validations:
    - message: nodevip may change only the caBundle, not the metadata.
      reason: Forbidden
      expression: >-
        variables.bothWays.all(pair, pair[0].metadata.all(key,
          key in ['generation', 'managedFields', 'resourceVersion'] ||
          (key in pair[1].metadata && pair[0].metadata[key] == pair[1].metadata[key])))
    - message: nodevip may change only the caBundle, not the list of webhooks.
      reason: Forbidden
      expression: >-
        object.?webhooks.orValue([]).map(hook, hook.name) == oldObject.?webhooks.orValue([]).map(hook, hook.name)
    - message: nodevip may change only the caBundle, not the rest of a webhook.
      reason: Forbidden
      expression: >-
        variables.bothWays.all(pair, pair[0].webhooks.all(a, pair[1].webhooks.exists(b,
          a.all(key, key == 'clientConfig' || (key in b && a[key] == b[key])) &&
          a.clientConfig.all(key,
            key == 'caBundle' || (key in b.clientConfig && a.clientConfig[key] == b.clientConfig[key])))))
---
# The webhook sees only the Services that opted in. This warns of a misspelt name on the others, and refuses nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "nodevip-spelling"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  matchConditions:
    # A Service with a record has passed the webhook, which gives its own warnings.
    - name: has-no-record
      expression: "!object.metadata.?annotations.orValue({}).exists(key, key.startsWith('nodevip.io/owner-'))"
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: className
      expression: object.spec.?loadBalancerClass.orValue('')
    - name: isServed
      expression: >-
        false
    - name: unknownKeys
      expression: >-
        object.metadata.?annotations.orValue({}).filter(key,
        key.matches(r'(?i)^node-?vip(\.\w+)?/') && !key.matches(r'^nodevip\.io/(owner-|tailscale-|nudge$|applied-by$|filled-in$)') &&
        !(key in ["nodevip.io/paused","nodevip.io/extra-ips","nodevip.io/node-selector","nodevip.io/forward","nodevip.io/addresses","kube-vip.io/loadbalancerIPs"]))
  validations:
    - expression: >-
        !variables.className.matches(r'(?i)^node-?vip(\.\w+)?/') ||
        variables.className in ["nodevip.io/direct","nodevip.io/tailscale","nodevip.io/allocator","nodevip.io/companion","kube-vip.io/kube-vip-class"]
      messageExpression: >-
        'nodevip: nothing serves the class ' + variables.className +
        '; there are nodevip.io/direct, nodevip.io/tailscale, nodevip.io/allocator [UnknownClass]'
    - expression: size(variables.unknownKeys) == 0
      messageExpression: >-
        'nodevip: the annotation ' + variables.unknownKeys[0] +
        ' has no effect; there are nodevip.io/paused, nodevip.io/extra-ips, nodevip.io/node-selector, nodevip.io/forward, nodevip.io/addresses [UnknownKey]'
    # direct says nothing of a Service that it does not serve.
    - expression: >-
        variables.isServed ||
        object.metadata.?annotations[?'nodevip.io/forward'].orValue('').trim().lowerAscii() != 'true'
      message: >-
        nodevip: nodevip.io/forward has no effect, since direct does not serve this Service.
        It needs direct.enabled, and a LoadBalancer of the class nodevip.io/direct [NotForwarded]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "nodevip-agent"
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: "nodevip-agent"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "nodevip-addresses"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: "nodevip-addresses"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "nodevip-nudge"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: "nodevip-nudge"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "nodevip"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: "nodevip"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "nodevip-spelling"
  labels:
    app.kubernetes.io/instance: nodevip
    app.kubernetes.io/name: nodevip
    app.kubernetes.io/version: 0.2.0
spec:
  policyName: "nodevip-spelling"
  validationActions: [Warn]
