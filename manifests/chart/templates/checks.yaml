{{- /* What the schema cannot say about the values. This renders nothing. */}}
{{- with .Values.settings }}
  {{- include "nodevip.checkSelector" (list "settings.nodeSelector" .nodeSelector) }}
  {{- include "nodevip.checkNamespaces" (list "settings.watchNamespaces" .watchNamespaces) }}
  {{- include "nodevip.checkCidrs" (list "settings.allowCidrs" .allowCidrs) }}
  {{- include "nodevip.checkCidrs" (list "settings.denyCidrs" .denyCidrs) }}
  {{- include "nodevip.checkDuration" (list "settings.settle" .settle "0s" "5s") }}
  {{- include "nodevip.checkDuration" (list "settings.shutdownDelay" .shutdownDelay "0s" "10m") }}
  {{- include "nodevip.checkDuration" (list "settings.notReadyGrace" .notReadyGrace "0s" "8760h") }}
  {{- include "nodevip.checkDuration" (list "settings.nodeWatchTimeout" .nodeWatchTimeout "1s" "24h") }}
  {{- include "nodevip.checkDuration" (list "settings.serviceWatchTimeout" .serviceWatchTimeout "1s" "24h") }}
  {{- if hasPrefix "nodevip.io/" (.annotationKey | default "") }}
    {{- include "nodevip.refuse" (list "settings.annotationKey" .annotationKey "a key outside nodevip.io/") }}
  {{- end }}
  {{- $unusable := `(?i)^(0\.0\.0\.0$|127\.|169\.254\.|2(2[4-9]|3\d)\.|255\.255\.255\.255$|[0:]+$|[0:]+:0*1$|fe[89ab]\w:|ff\w\w:|.*:.*\.)` }}
  {{- if regexMatch $unusable (.defaultGateway | default "") }}
    {{- include "nodevip.refuse" (list "settings.defaultGateway" .defaultGateway "an address that can be announced") }}
  {{- end }}
{{- end }}
{{- with .Values.direct }}
  {{- include "nodevip.checkCidrs" (list "direct.extraCidrs" .extraCidrs) }}
{{- end }}
{{- with .Values.agent }}
  {{- include "nodevip.checkSources" (list "agent.discover" .discover) }}
  {{- include "nodevip.checkDuration" (list "agent.discoverInterval" .discoverInterval "1s" "24h") }}
{{- end }}

{{- $claimants := list }}
{{- range $key := list "direct" "tailscale" "allocator" }}
  {{- $controller := index $.Values $key | default dict }}
  {{- if and $controller.enabled $controller.claimClassless }}
    {{- $claimants = append $claimants (print $key ".claimClassless") }}
  {{- end }}
{{- end }}
{{- if gt (len $claimants) 1 }}
  {{- fail (printf "Set %s, not both: a Service can have one owner only." (join " or " (slice $claimants 0 2))) }}
{{- end }}
