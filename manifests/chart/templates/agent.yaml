{{- if (.Values.agent).enabled }}
{{- $agent := .Values.agent }}
{{- $name := printf "%s-agent" .Values.name }}
{{- $namespace := $agent.namespace | default "kube-system" }}
{{- $component := dict "root" $ "component" "agent" }}
{{- $metadata := include "nodevip.clusterMetadata" (dict "root" $ "suffix" "agent" "labels" (dict "app.kubernetes.io/component" "agent")) }}
{{- $pod := include "nodevip.podSpec" (dict "root" $ "serviceAccount" $name) | fromYaml }}
{{- $container := include "nodevip.container" (dict "root" $ "command" "agent" "resources" $agent.resources) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ quote $namespace }}
  {{- $metadata | nindent 2 }}
---
# RBAC cannot say "its own Node". The policy below does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch, patch]
  # To tell kube-vip's addresses from the host's. A kubelet may read them too.
  - apiGroups: ['']
    resources: [services]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $namespace }}, name: {{ quote $name }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- $metadata | nindent 2 }}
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
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:{{ $name }}"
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: {{ quote $namespace }}
  {{- $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "nodevip.componentLabels" $component | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      # A report outlasts its agent, so many may restart at once.
      maxUnavailable: 25%
  template:
    metadata:
      {{- include "nodevip.podMetadata" $component | nindent 6 }}
    spec:
      {{- /* The values that place the other pods would leave some nodes without an agent. */}}
      {{- omit $pod "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" | toYaml | nindent 6 }}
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
        {{- /* The install's ConfigMap is in another namespace. */}}
        - {{ omit $container "envFrom" "env" "image" | toYaml | indent 10 | trim }}
          image: {{ quote $container.image }}
          env:
            - name: NODEVIP_NODE_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
            - {name: NODEVIP_DISCOVER, value: {{ include "nodevip.text" $agent.discover | quote }}}
            - {name: NODEVIP_DISCOVER_INTERVAL, value: {{ include "nodevip.text" $agent.discoverInterval | quote }}}
            {{- if and (.Values.direct).enabled (.Values.direct).forwarding }}
            - {name: NODEVIP_FORWARDING, value: 'true'}
            {{- end }}
            - {name: NODEVIP_VIP_SUBNET, value: {{ include "nodevip.text" $agent.vipSubnet | quote }}}
            - {name: NODEVIP_LOG_LEVEL, value: {{ include "nodevip.text" .Values.settings.logLevel | quote }}}
{{- end }}
