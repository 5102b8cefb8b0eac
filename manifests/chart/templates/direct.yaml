{{- define "nodevip.directRules" -}}
- apiGroups: ['']
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [services]
  verbs: [get, list, watch]
- apiGroups: ['']
  resources: [services/status]
  verbs: [patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- end }}

{{/* direct.reservedPorts as a CEL test of the Service port `p`. Empty if no port is reserved. */}}
{{- define "nodevip.isReservedPort" -}}
{{- $default := "22,179,2379-2381,4240,4789/udp,5473,6081/udp,6443-6444,8285/udp,8472/udp,9345,10248-10259,30000-32767,41641/udp,51820-51821/udp,51871/udp" }}
{{- $text := include "nodevip.text" . | trim | upper | default (upper $default) }}
{{- if ne $text "NONE" }}
  {{- $tests := list }}
  {{- range $item := include "nodevip.items" $text | fromJsonArray | default (list $text) }}
    {{- $ends := regexFindAll "[0-9]+" $item 2 | default (list "0") }}
    {{- $first := first $ends | atoi }}
    {{- $last := last $ends | atoi }}
    {{- if not (and (regexMatch "^[0-9]+(-[0-9]+)?(/(TCP|UDP|SCTP))?$" $item) (ge $first 1) (le $first $last) (le $last 65535)) }}
      {{- fail (printf "direct.reservedPorts: %q is not a port or a range, such as 22, 2379-2380 or 8472/udp." (lower $item)) }}
    {{- end }}
    {{- $test := ternary (printf "p.port == %d" $first) (printf "p.port >= %d && p.port <= %d" $first $last) (eq $first $last) }}
    {{- with regexFind "[A-Z]+" $item }}
      {{- $test = printf "%s && p.protocol == '%s'" $test . }}
    {{- end }}
    {{- $tests = append $tests $test }}
  {{- end }}
  {{- join " ||\n" $tests }}
{{- end }}
{{- end }}

{{- with .Values.direct }}
{{- if .enabled }}
{{- include "nodevip.controller" (dict
  "root" $
  "controller" "direct"
  "values" .
  "rules" (include "nodevip.directRules" . | fromYamlArray)
  "env" (dict
    "NODEVIP_CLAIM_CLASSLESS" .claimClassless
    "NODEVIP_ADDRESSES" .addresses
    "NODEVIP_EXTRA_CIDRS" .extraCidrs
    "NODEVIP_RESERVED_PORTS" .reservedPorts
  )
) }}
{{- with include "nodevip.isReservedPort" .reservedPorts }}
{{- $named := dict "root" $ "suffix" "direct" "labels" (dict "app.kubernetes.io/component" "direct") }}
---
# kube-proxy acts on a new port before the controller can withdraw the addresses. A new Service has none, and may pass.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodevip.clusterMetadata" $named | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    {{- with include "nodevip.items" $.Values.settings.watchNamespaces | fromJsonArray }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- else }}
    namespaceSelector: {}
    {{- end }}
    objectSelector: {}
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [services]
        operations: [UPDATE]
        scope: Namespaced
  matchConditions:
    # A Service without a class gets the condition with its first address, and no edit can remove it.
    - name: served-by-direct
      expression: >-
        object.spec.type == 'LoadBalancer' && oldObject.spec.type == 'LoadBalancer' &&
        (oldObject.spec.?loadBalancerClass.orValue('') == 'nodevip.io/direct' ||
        oldObject.?status.?conditions.orValue([]).exists(c, c.type == 'nodevip.io/Published'))
    - name: ports-change
      expression: object.spec.?ports.orValue([]) != oldObject.spec.?ports.orValue([])
  variables:
    {{- range $variable, $object := dict "before" "oldObject" "after" "object" }}
    - name: {{ $variable }}
      expression: >-
        {{ $object }}.spec.?ports.orValue([]).filter(p,
        {{- include "nodevip.isReservedPort" $.Values.direct.reservedPorts | nindent 8 }}
        ).map(p, string(p.port) + '/' + p.protocol)
    {{- end }}
    # Comparing two long lists would cost more than the API server allows, and so refuse the edit that mends them.
    - name: isLongAndUnpublished
      expression: >-
        size(variables.before) > 500 && size(oldObject.?status.?loadBalancer.?ingress.orValue([])) == 0
    - name: added
      expression: variables.after.filter(port, !(port in variables.before))
  validations:
    - expression: variables.isLongAndUnpublished || size(variables.added) == 0
      reason: Forbidden
      message: The Service would take a reserved port from every node. See the chart value direct.reservedPorts.
      messageExpression: >-
        'Port ' + variables.added[0] + ' is reserved for the nodes themselves, and this Service would take it from them.
        Use another port, or change the chart value direct.reservedPorts (--reserved-ports).'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodevip.clusterMetadata" $named | nindent 2 }}
spec:
  policyName: "{{ $.Values.name }}-direct"
  validationActions: [Deny]
{{- end }}
{{- end }}
{{- end }}
