{{- /* Written by `npm run manifests`, from src/model/spelling.ts. */}}
{{- $rules := .Files.Get "spelling.json" | fromJson }}
{{- $classes := $rules.classes }}
{{- $keys := $rules.annotations }}
{{- $looksOurs := printf "matches(r'%s')" $rules.looksOurs -}}
# The webhook sees only the Services that opted in. This warns of a misspelt name on the others, and refuses nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodevip.clusterMetadata" (dict "root" $ "suffix" "spelling") | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    {{- include "nodevip.namespaceSelector" . | nindent 4 }}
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
    {{- include "nodevip.servedVariables" . | nindent 4 }}
    - name: unknownKeys
      expression: >-
        object.metadata.?annotations.orValue({}).filter(key,
        key.{{ $looksOurs }} && !key.matches(r'{{ $rules.generated }}') &&
        !(key in {{ append $keys .Values.settings.annotationKey | compact | toJson }}))
  validations:
    - expression: >-
        !variables.className.{{ $looksOurs }} ||
        variables.className in {{ concat $classes (list "nodevip.io/companion" .Values.settings.loadBalancerClass) | compact | toJson }}
      messageExpression: >-
        'nodevip: nothing serves the class ' + variables.className +
        '; there are {{ join ", " $classes }} [UnknownClass]'
    - expression: size(variables.unknownKeys) == 0
      messageExpression: >-
        'nodevip: the annotation ' + variables.unknownKeys[0] +
        ' has no effect; there are {{ join ", " $keys }} [UnknownKey]'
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
  {{- include "nodevip.clusterMetadata" (dict "root" $ "suffix" "spelling") | nindent 2 }}
spec:
  policyName: "{{ .Values.name }}-spelling"
  validationActions: [Warn]
