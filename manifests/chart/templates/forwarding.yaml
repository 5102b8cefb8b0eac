{{- if and (.Values.direct).enabled (.Values.direct).forwarding }}
{{- if not (.Values.agent).enabled }}
  {{- fail "direct.forwarding needs agent.enabled, since it is the agent that asks the router." }}
{{- end }}
{{- $name := printf "%s-forwarding" .Values.name }}
{{- $account := printf "%s-direct" .Values.name }}
{{- $key := printf "forwards.nodevip.io/%s" .Values.name }}
{{- $metadata := include "nodevip.clusterMetadata" (dict "root" $ "suffix" "forwarding" "labels" (dict "app.kubernetes.io/component" "direct")) }}
# direct tells an agent which ports to ask for in an annotation of its Node. The policy below allows it no other change.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: ['']
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ quote $account }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [nodes]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-direct
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}"
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        variables.before.all(key, key == "{{ $key }}" || key in variables.after) &&
        variables.after.all(key, key == "{{ $key }}" || variables.before[?key] == variables.after[?key])
      message: Of a Node, direct may change only the annotation {{ $key }}.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
