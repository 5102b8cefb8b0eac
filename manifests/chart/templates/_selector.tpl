{{/* settings.serviceSelector with its default applied and every label value as text. */}}
{{- define "nodevip.serviceSelector" -}}
{{- $given := .Values.settings.serviceSelector }}
{{- if not (kindIs "map" $given) }}
  {{- $given = dict "matchLabels" (dict "enablezlan" "true") }}
{{- end }}
{{- $selector := dict }}
{{- range $key, $value := $given.matchLabels }}
  {{- $_ := set $selector "matchLabels" (set ($selector.matchLabels | default dict) $key (include "nodevip.text" $value)) }}
{{- end }}
{{- range $given.matchExpressions }}
  {{- $requirement := pick . "key" "operator" }}
  {{- range .values }}
    {{- $_ := set $requirement "values" (append ($requirement.values | default list) (include "nodevip.text" .)) }}
  {{- end }}
  {{- $_ := set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $requirement) }}
{{- end }}
{{- toYaml $selector }}
{{- end }}

{{/* The same selector in kubectl's syntax, so that the API server and nodevip agree on which Services are ours. */}}
{{- define "nodevip.serviceSelectorText" -}}
{{- $selector := include "nodevip.serviceSelector" . | fromYaml }}
{{- $terms := list }}
{{- range $key, $value := $selector.matchLabels }}
  {{- $terms = append $terms (printf "%s=%s" $key $value) }}
{{- end }}
{{- range $selector.matchExpressions }}
  {{- if .values }}
    {{- $terms = append $terms (printf "%s %s (%s)" .key (lower .operator) (join "," .values)) }}
  {{- else }}
    {{- $terms = append $terms (print (ternary "" "!" (eq .operator "Exists")) .key) }}
  {{- end }}
{{- end }}
{{- join "," $terms }}
{{- end }}

{{/* The field that keeps a webhook or a policy to the watched namespaces. */}}
{{- define "nodevip.namespaceSelector" -}}
{{- with include "nodevip.items" .Values.settings.watchNamespaces | fromJsonArray -}}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- else -}}
namespaceSelector: {}
{{- end }}
{{- end }}

{{/* Any value as a variable holds it. Numbers go through JSON because Helm would print a million as 1e+06. */}}
{{- define "nodevip.text" -}}
{{- if kindIs "string" . }}{{ . }}
{{- else if kindIs "slice" . }}{{ join "," . }}
{{- else if not (kindIs "invalid" .) }}{{ toJson . }}
{{- end }}
{{- end }}
