{{/* The labels of every object. */}}
{{- define "nodevip.labels" -}}
app.kubernetes.io/name: nodevip
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
The labels that select one component's pods. Takes (dict "root" $ "component" "webhook"). Here the instance is `name`,
not the release's: a Deployment's selector can never change, and installs that have this one must stay upgradable.
*/}}
{{- define "nodevip.componentLabels" -}}
app.kubernetes.io/name: nodevip
app.kubernetes.io/instance: {{ .root.Values.name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The metadata of a cluster-wide object. Takes (dict "root" $), with an optional "suffix" and "labels". */}}
{{- define "nodevip.clusterMetadata" -}}
name: {{ list .root.Values.name .suffix | compact | join "-" | quote }}
labels:
  {{- merge (include "nodevip.labels" .root | fromYaml) (dict "app.kubernetes.io/version" .root.Chart.AppVersion) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Likewise, for an object in the release's namespace. */}}
{{- define "nodevip.metadata" -}}
namespace: {{ .root.Release.Namespace | quote }}
{{ include "nodevip.clusterMetadata" . }}
{{- end }}

{{/* Empty when the webhook is off. `helm upgrade --reuse-values` from a chart without the switch leaves it unset, which is on. */}}
{{- define "nodevip.hasWebhook" -}}
{{- if ne (toJson (.Values.webhook).enabled) "false" }}true{{ end }}
{{- end }}

{{- define "nodevip.username" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ .Values.name }}
{{- end }}

{{/* The Secret that the pods mount. Empty when nodevip manages its own certificates. */}}
{{- define "nodevip.mountedSecret" -}}
{{- $tls := .Values.tls }}
{{- if and $tls.existingSecret $tls.certManager.enabled }}
  {{- fail "Set tls.existingSecret or tls.certManager.enabled, not both." }}
{{- else if and $tls.caBundle (not $tls.existingSecret) }}
  {{- fail "tls.caBundle goes with tls.existingSecret; in the other modes it is published for you." }}
{{- else if and $tls.existingSecret (not $tls.caBundle) (not .Values.webhook.annotations) }}
  {{- fail "tls.existingSecret needs tls.caBundle, or webhook.annotations for a CA injector. Without a CA the API server skips the webhook silently." }}
{{- else if $tls.certManager.enabled }}
  {{- /* Not <name>-tls: a Secret's type cannot change, which would break a switch between modes. */}}
  {{- .Values.name }}-serving-cert
{{- else }}
  {{- $tls.existingSecret }}
{{- end }}
{{- end }}
