{{/* A policy and its binding. Takes (dict "root" $ "suffix" "x" "spec" <the policy's spec, as text>). */}}
{{- define "nodevip.denyPolicy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodevip.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  {{- .spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodevip.clusterMetadata" . | nindent 2 }}
spec:
  policyName: "{{ .root.Values.name }}-{{ .suffix }}"
  validationActions: [Deny]
{{- end }}

{{/* The rest of a policy's matchConstraints, with every default spelt out. Takes the operations. */}}
{{- define "nodevip.matchServices" -}}
matchPolicy: Equivalent
objectSelector: {}
resourceRules:
  - apiGroups: ['']
    apiVersions: [v1]
    resources: [services]
    operations: {{ toJson . }}
    scope: Namespaced
{{- end }}

{{- define "nodevip.isDirectUser" -}}
request.userInfo.username == "{{ include "nodevip.username" . }}-direct"
{{- end }}

{{/* settings.serviceSelector as a CEL test of `variables.labels`. */}}
{{- define "nodevip.isOptedIn" -}}
{{- $selector := include "nodevip.serviceSelector" . | fromYaml }}
{{- $terms := list "true" }}
{{- range $key, $value := $selector.matchLabels }}
  {{- $terms = append $terms (printf "%q in variables.labels && variables.labels[%q] == %q" $key $key $value) }}
{{- end }}
{{- range $selector.matchExpressions }}
  {{- $test := printf "%q in variables.labels" .key }}
  {{- if .values }}
    {{- $test = printf "%s && variables.labels[%q] in %s" $test .key (toJson .values) }}
  {{- end }}
  {{- $terms = append $terms (printf "%s(%s)" (ternary "" "!" (has .operator (list "In" "Exists"))) $test) }}
{{- end }}
{{- join " && " $terms }}
{{- end }}

{{/* A policy's variables, the last of which says whether direct serves the Service. */}}
{{- define "nodevip.servedVariables" -}}
{{- $direct := .Values.direct | default dict -}}
- name: labels
  expression: object.metadata.?labels.orValue({})
- name: className
  expression: object.spec.?loadBalancerClass.orValue('')
- name: isServed
  expression: >-
    {{- if not $direct.enabled }}
    false
    {{- else }}
    object.spec.type == 'LoadBalancer' && (variables.className == 'nodevip.io/direct'
    {{- if $direct.claimClassless }}
    || variables.className == ''
    {{- if include "nodevip.hasWebhook" . }} && !({{ include "nodevip.isOptedIn" . }}){{ end }}
    {{- end }})
    {{- end }}
{{- end }}

{{/* The keys of an object that were meant to make it private, and do not. Takes its name in CEL. */}}
{{- define "nodevip.nearlyPrivate" -}}
{{ . }}.metadata.?labels.orValue({}).filter(key,
key in ['nodevip.io/addresses', 'nodevip.io/address'] && {{ . }}.metadata.labels[key].lowerAscii() == 'private') +
{{ . }}.metadata.?annotations.orValue({}).filter(key,
key.matches(r'(?i)^node-?vip([.]\w+)?/') && !(key in ['nodevip.io/addresses', 'nodevip.io/node-selector']) &&
{{ . }}.metadata.annotations[key].trim().lowerAscii() in (key.endsWith('/private') ? ['true'] : ['private']))
{{- end }}

{{/* Matches a valid CIDR that is within a private range. CEL has no cidr() in Kubernetes 1.30. */}}
{{- define "nodevip.privateRange" -}}
(?i)^(10[.].*/([89]|[1-3]\d)|172[.](1[6-9]|2\d|3[01])[.].*/(1[2-9]|[23]\d)|192[.]168[.].*/(1[6-9]|[23]\d)|
{{- "" -}}
100[.](6[4-9]|[7-9]\d|1[01]\d|12[0-7])[.].*/[1-3]\d|f[cd][\da-f]{2}:.*/([7-9]|[1-9]\d+))$
{{- end }}

{{- define "nodevip.addressesPolicy" -}}
{{- $direct := .Values.direct | default dict -}}
{{- $isDefault := and $direct.enabled (eq (toString $direct.addresses) "private") | default false -}}
{{- $isPrivate := ternary "This Service is private, as all are here unless nodevip.io/addresses is auto" "nodevip.io/addresses is private" $isDefault -}}
matchConstraints:
  {{- include "nodevip.namespaceSelector" . | nindent 2 }}
  {{- include "nodevip.matchServices" (list "CREATE" "UPDATE") | nindent 2 }}
matchConditions:
  - name: has-the-annotation
    expression: >-
      {{- if $isDefault }}
      object.spec.type == 'LoadBalancer' ||
      {{- end }}
      object.metadata.?annotations[?'nodevip.io/addresses'].orValue('').trim() != '' ||
      size({{ include "nodevip.nearlyPrivate" "object" | nindent 6 }}) > 0
  - name: is-not-direct
    expression: '!({{ include "nodevip.isDirectUser" . }})'
variables:
  {{- include "nodevip.servedVariables" . | nindent 2 }}
  - name: value
    expression: object.metadata.?annotations[?'nodevip.io/addresses'].orValue('')
  - name: kind
    expression: >-
      {{- if $isDefault }}
      variables.value.trim() == '' && variables.isServed ? 'private' :
      {{- end }}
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
      {{- include "nodevip.nearlyPrivate" "object" | nindent 6 }}
  - name: wasMisspelt
    expression: >-
      oldObject != null && size({{ include "nodevip.nearlyPrivate" "oldObject" | nindent 6 }}) > 0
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
      {{- $annotated := "metadata.?annotations[?'service.beta.kubernetes.io/load-balancer-source-ranges'].orValue('').trim()" }}
      [object.spec.?loadBalancerSourceRanges.orValue([])] +
      (object.{{ $annotated }} in ['', oldObject.{{ $annotated }}] ? [] : [object.{{ $annotated }}.split(',')])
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
      {{- if $direct.enabled }}
      it would not serve this one. Make it a LoadBalancer of the class nodevip.io/direct.
      {{- else }}
      it is not installed. Set the chart value direct.enabled, and use the class nodevip.io/direct.
      {{- end }} [NotPrivate]
  - expression: "!variables.isChecked || size(object.spec.?externalIPs.orValue([])) == 0"
    message: {{ $isPrivate }}, but spec.externalIPs answer every client. Remove them. [NotPrivate]
  - expression: "!variables.isChecked || !variables.isServed || !variables.asksForNodePorts"
    message: >-
      {{ $isPrivate }}, but a NodePort answers every client. Remove each nodePort, and do not set
      allocateLoadBalancerNodePorts to true. [NotPrivate]
  # As by `kubectl replace`. direct would close them again, but not while it is down, nor at once if it keeps happening.
  - expression: >-
      !variables.isChecked || !variables.isServed || !variables.allocates ||
      oldObject == null || oldObject.spec.?allocateLoadBalancerNodePorts.orValue(true)
    message: >-
      {{ $isPrivate }}, but this would reopen its NodePorts to every client. Set
      allocateLoadBalancerNodePorts to false. [NotPrivate]
  # kube-proxy lets in every client of a family that has no range.
  - expression: >-
      size(variables.published) == 0 || variables.newRangeLists.all(ranges, ranges == variables.oldRanges ||
      ranges.all(range, range in variables.oldRanges || range.trim().matches(r'{{ include "nodevip.privateRange" . }}')) &&
      [false, true].all(isIpv6, ranges.exists(range, range.contains(':') == isIpv6) ||
      !variables.oldRanges.exists(range, range.contains(':') == isIpv6) ||
      !variables.published.exists(ip, ip.contains(':') == isIpv6)))
    message: >-
      {{ $isPrivate }}, but this would drop its source ranges or add a public one, which opens it behind NAT. Set
      spec.loadBalancerSourceRanges to [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, "fc00::/7"], or to
      ranges within those for each of its IP families. [NotPrivate]
{{- end }}

{{- define "nodevip.directWritesPolicy" -}}
matchConstraints:
  namespaceSelector: {}
  {{- include "nodevip.matchServices" (list "CREATE" "UPDATE" "DELETE") | nindent 2 }}
matchConditions:
  - name: is-direct
    expression: {{ include "nodevip.isDirectUser" . }}
variables:
  - name: before
    expression: oldObject.metadata.?annotations.orValue({})
  - name: after
    expression: object.metadata.?annotations.orValue({})
  - name: fillable
    expression: "['loadBalancerSourceRanges', 'allocateLoadBalancerNodePorts', 'ports']"
  - name: onlyFillsIn
    expression: >-
      request.operation == 'UPDATE' && oldObject.spec.type == 'LoadBalancer' &&
      oldObject.spec.?loadBalancerClass.orValue('nodevip.io/direct') == 'nodevip.io/direct' &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      variables.before.all(key, key == 'nodevip.io/filled-in' || key in variables.after) &&
      variables.after.all(key, key == 'nodevip.io/filled-in' || variables.before[?key] == variables.after[?key]) &&
      dyn(oldObject.spec).all(field, field in variables.fillable || field in dyn(object.spec)) &&
      dyn(object.spec).all(field, field in variables.fillable || dyn(oldObject.spec)[?field] == dyn(object.spec)[?field])
  - name: keepsPorts
    expression: >-
      {{- $rest := "[dyn(p.?name), dyn(p.port), dyn(p.protocol), dyn(p.targetPort), dyn(p.?appProtocol)]" }}
      object.spec.ports == oldObject.spec.ports ||
      object.spec.ports.map(p, {{ $rest }}) == oldObject.spec.ports.map(p, {{ $rest }})
  - name: keepsUsersRanges
    expression: >-
      object.spec.?loadBalancerSourceRanges == oldObject.spec.?loadBalancerSourceRanges ||
      size(oldObject.spec.?loadBalancerSourceRanges.orValue([])) == 0 ||
      variables.before[?'nodevip.io/filled-in'].orValue('').contains('loadBalancerSourceRanges')
  - name: wasCompanion
    expression: oldObject == null || oldObject.spec.?loadBalancerClass.orValue('') == 'nodevip.io/companion'
  - name: isCompanion
    expression: >-
      object == null ||
      object.spec.?loadBalancerClass.orValue('') == 'nodevip.io/companion' &&
      !object.spec.allocateLoadBalancerNodePorts && object.spec.ports.all(p, !has(p.nodePort)) &&
      size(object.spec.?externalIPs.orValue([])) == 0 &&
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Service')
validations:
  - expression: >-
      variables.wasCompanion ? variables.isCompanion :
      variables.onlyFillsIn && variables.keepsPorts && variables.keepsUsersRanges
    message: direct may only keep companions, fill in a LoadBalancer's source ranges, and close or reopen its NodePorts.
    reason: Forbidden
{{- end }}

{{/* Any other edit is repaired. These would take a port that no plan has granted, before a repair could. */}}
{{- define "nodevip.companionPolicy" -}}
matchConstraints:
  {{- include "nodevip.namespaceSelector" . | nindent 2 }}
  {{- include "nodevip.matchServices" (list "UPDATE") | nindent 2 }}
matchConditions:
  - name: is-a-companion
    expression: oldObject.spec.?loadBalancerClass.orValue('') == 'nodevip.io/companion'
  - name: is-not-direct
    expression: '!({{ include "nodevip.isDirectUser" . }})'
validations:
  - expression: object.spec.type == 'LoadBalancer' && object.spec.?ports == oldObject.spec.?ports
    message: nodevip keeps this Service in step with the one that owns it. Change the ports or the type there.
    reason: Forbidden
{{- end }}

{{- /* Also without direct, where nothing would obey `private`. */}}
{{- include "nodevip.denyPolicy" (dict "root" $ "suffix" "addresses" "spec" (include "nodevip.addressesPolicy" $)) }}

{{- if (.Values.direct).enabled }}
{{- include "nodevip.denyPolicy" (dict "root" $ "suffix" "companion" "labels" (dict "app.kubernetes.io/component" "direct") "spec" (include "nodevip.companionPolicy" $)) }}
{{- $named := dict "root" $ "suffix" "direct-writes" "labels" (dict "app.kubernetes.io/component" "direct") }}
{{- include "nodevip.denyPolicy" (merge (dict "spec" (include "nodevip.directWritesPolicy" $)) $named) }}
---
# RBAC cannot name fields. The policy above does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodevip.clusterMetadata" $named | nindent 2 }}
rules:
  - apiGroups: ['']
    resources: [services]
    verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodevip.clusterMetadata" $named | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Values.name }}-direct-writes"}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: "{{ .Values.name }}-direct"}
{{- end }}
