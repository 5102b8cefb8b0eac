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
# Some releases of Cilium cut a node off when a Service without a class has its address.
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [cilium-config]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets]
  resourceNames: [cilium]
  verbs: [list, watch]
{{- end }}

{{/* A list of ports as a CEL test of the Service port `p`. Takes (list NAME VALUE). Empty if the list is. */}}
{{- define "nodevip.isPortAmong" -}}
{{- $name := first . }}
{{- $text := include "nodevip.text" (last .) | trim | upper | default "NONE" }}
{{- if ne $text "NONE" }}
  {{- $tests := list }}
  {{- range $item := include "nodevip.items" $text | fromJsonArray | default (list $text) }}
    {{- $ends := regexFindAll "[0-9]+" $item 2 | default (list "0") }}
    {{- $first := first $ends | atoi }}
    {{- $last := last $ends | atoi }}
    {{- if not (and (regexMatch "^[0-9]+(-[0-9]+)?(/(TCP|UDP|SCTP))?$" $item) (ge $first 1) (le $first $last) (le $last 65535)) }}
      {{- fail (printf "%s: %q is not a port or a range, such as 22, 2379-2380 or 8472/udp." $name (lower $item)) }}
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
    "NODEVIP_FORWARDING" (.forwarding | default false)
    "NODEVIP_EXTRA_CIDRS" .extraCidrs
    "NODEVIP_RESERVED_PORTS" .reservedPorts
    "NODEVIP_ALLOW_HOST_PORTS" .allowHostPorts
  )
) }}
{{- $isReserved := include "nodevip.isPortAmong" (list "direct.reservedPorts" .reservedPorts) }}
{{- $_ := include "nodevip.isPortAmong" (list "direct.allowHostPorts" .allowHostPorts) }}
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
    # The controller notes which ports the Service's Nodes cannot do without. Until it has, none may be added.
    - name: hostPorts
      expression: >-
        oldObject.?status.?conditions.orValue([]).filter(c, c.type == 'nodevip.io/Claimed')
        .map(c, c.message.find('"hostPorts":[^]]*'))
    - name: isUnchecked
      expression: size(variables.hostPorts) == 0 && size(oldObject.?status.?loadBalancer.?ingress.orValue([])) > 0
    {{- range $variable, $object := dict "before" "oldObject" "after" "object" }}
    - name: {{ $variable }}
      expression: >-
        {{ $object }}.spec.?ports.orValue([]).filter(p,
        {{- with $isReserved }}
        {{- . | nindent 8 }} ||
        {{- end }}
        variables.isUnchecked ||
        variables.hostPorts.exists(text, text.contains('"' + string(p.port) + '/' + p.protocol + '"'))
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
      message: The Service would take a reserved port from its nodes. See the chart value direct.reservedPorts.
      messageExpression: >-
        variables.isUnchecked ?
        'nodevip direct has yet to check which ports are free on the addresses of this Service. Try again once it runs.' :
        'Port ' + variables.added[0] + ' is reserved for the nodes themselves, and this Service would take it from them.
        Use another port, or change the chart value direct.reservedPorts or direct.allowHostPorts.'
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
