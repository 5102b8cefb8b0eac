{{/*
Everything that one optional controller needs, named <name>-<controller>. Takes a dict of
  root, controller   $ and the subcommand
  values             the controller's block of values
  rules              its cluster-wide rights, as a list. The right to send Events is added
  env                its own settings, by variable. The install's come from the shared ConfigMap
  volumes            optional, a list. Each is mounted at /etc/nodevip/<its name>
  annotations        optional, for its pods
*/}}
{{- define "nodevip.controller" -}}
{{- $root := .root }}
{{- $name := printf "%s-%s" $root.Values.name .controller }}
{{- $component := dict "root" $root "component" .controller }}
{{- $named := dict "root" $root "suffix" .controller "labels" (dict "app.kubernetes.io/component" .controller) }}
{{- $checksum := include (print $root.Template.BasePath "/settings.yaml") $root | sha256sum }}
{{- $annotations := merge (dict "checksum/settings" $checksum) (.annotations | default dict) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodevip.metadata" $named | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodevip.clusterMetadata" $named | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodevip.clusterMetadata" $named | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $root.Release.Namespace }}, name: {{ quote $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodevip.metadata" $named | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, update, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "nodevip.metadata" $named | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote $root.Release.Namespace }}, name: {{ quote $name }}}
---
# No spec, so that applying this again does not unseat the leader.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "nodevip.metadata" $named | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodevip.metadata" $named | nindent 2 }}
spec:
  replicas: {{ .values.replicas }}
  selector:
    matchLabels:
      {{- include "nodevip.componentLabels" $component | nindent 6 }}
  template:
    metadata:
      {{- include "nodevip.podMetadata" (merge (dict "annotations" $annotations) $component) | nindent 6 }}
    spec:
      {{- $pod := include "nodevip.podSpec" (dict "root" $root "serviceAccount" $name) | fromYaml }}
      {{- omit $pod "tolerations" | toYaml | nindent 6 }}
      # By default a pod stays on a dead node for five minutes, when it is needed most. The first match counts.
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
        {{- range $pod.tolerations }}
        - {{ toJson . }}
        {{- end }}
      containers:
        - {{ include "nodevip.container" (dict "root" $root "command" .controller) | indent 10 | trim }}
          env:
            {{- range $variable, $value := .env }}
            - {name: {{ $variable }}, value: {{ include "nodevip.text" $value | quote }}}
            {{- end }}
          ports:
            - {name: ops, containerPort: 8080}
          {{- include "nodevip.probes" . | nindent 10 }}
      {{- with .volumes }}
          volumeMounts:
            {{- range . }}
            - {name: {{ .name }}, mountPath: /etc/nodevip/{{ .name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if $root.Values.metrics.serviceMonitor.enabled }}
---
# Only for the ServiceMonitor to find the pods by.
apiVersion: v1
kind: Service
metadata:
  {{- include "nodevip.metadata" $named | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "nodevip.componentLabels" $component | nindent 4 }}
  ports:
    - {name: ops, port: 8080, targetPort: ops}
{{- end }}
{{- end }}
