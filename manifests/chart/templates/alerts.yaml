{{/* The alerts that every long-running part has. Takes (dict "root" $ "job" NAME "outage" TEXT "hasLeader" BOOL). */}}
{{- define "nodevip.processAlerts" -}}
{{- $namespace := .root.Release.Namespace }}
{{- $ours := printf "namespace=%q, job=%q" $namespace .job }}
{{- $settings := .root.Values.settings -}}
- alert: NodevipDown
  expr: absent(up{ {{- $ours }}} == 1)
  for: 5m
  labels: {severity: critical, namespace: {{ quote $namespace }}, job: {{ quote .job }}}
  annotations:
    summary: No replica is up, so {{ .outage }}.
{{- if .hasLeader }}
- alert: NodevipNoLeader
  expr: sum by (namespace, job) (nodevip_leader{ {{- $ours }}}) == 0
  for: 5m
  labels: {severity: warning, job: {{ quote .job }}}
  annotations:
    summary: No replica holds the Lease, so stored Services do not follow the Nodes.
{{- end }}
# A healthy cache ages for as long as a quiet watch lasts.
- alert: NodevipCacheStale
  expr: >-
    nodevip_cache_age_seconds{ {{- $ours }}, resource="nodes"} > {{ add $settings.nodeWatchTimeout 60 }}
    or nodevip_cache_age_seconds{ {{- $ours }}, resource=~"services|endpointslices"} > {{ add $settings.serviceWatchTimeout 60 }}
  for: 5m
  labels: {severity: warning, job: {{ quote .job }}}
  annotations:
    summary: A replica cannot watch {{`{{ $labels.resource }}`}} and is working from old data.
{{- end }}

{{- $hasWebhook := include "nodevip.hasWebhook" . }}
{{- $hasDirect := (.Values.direct).enabled }}
{{- if and .Values.metrics.prometheusRule.enabled (or $hasWebhook $hasDirect) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "nodevip.metadata" (dict "root" $ "labels" .Values.metrics.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- if $hasWebhook }}
    {{- /* The Prometheus Operator names a job after its Service. */}}
    {{- $job := .Values.name }}
    {{- $ours := printf "namespace=%q, job=%q" .Release.Namespace $job }}
    - name: {{ quote $job }}
      rules:
        {{- include "nodevip.processAlerts" (dict "root" $ "job" $job "hasLeader" (not .Values.settings.noSweep)
          "outage" "new Services get no addresses until the next sweep") | nindent 8 }}
        - alert: NodevipWebhookMissed
          expr: sum by (namespace, job) (increase(nodevip_repairs_total{ {{- $ours }}}[30m])) > 0
          labels: {severity: warning}
          annotations:
            summary: Services were stored without passing the webhook. Run nodevip status.
        - alert: NodevipReviewsFailing
          expr: sum by (namespace, job) (rate(nodevip_reviews_total{ {{- $ours }}, outcome=~"unreadable|rejected"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The webhook keeps getting requests that it cannot read. Its log says why.
        - alert: NodevipReviewsSlow
          expr: >-
            histogram_quantile(0.99, sum by (namespace, job, le) (rate(nodevip_review_duration_seconds_bucket{ {{- $ours }}}[5m]))) > 0.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Reviews are slow. After 3 s the API server goes on without the webhook.
        - alert: NodevipPatchesFailing
          expr: sum by (namespace, job) (rate(nodevip_patches_total{ {{- $ours }}, outcome="failed"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The sweeper cannot write some Services. The leader's log says why.
        - alert: NodevipCertificateExpiring
          expr: min by (namespace, job, certificate) (nodevip_certificate_expiry_timestamp_seconds{ {{- $ours }}}) - time() < 7 * 86400
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The {{`{{ $labels.certificate }}`}} certificate has less than a week left and has not been renewed.
        - alert: NodevipServicesNeedAttention
          expr: >-
            max by (namespace, job, reason) (nodevip_services{ {{- $ours }}, reason=~"Held|NoAddress|PortConflict|TooLarge|OwnedByAnotherInstall|WriteRefused|RivalWriter|DiscoveryFailing|OverLimit"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Some Services are {{`{{ $labels.reason }}`}}. Run nodevip status.
        - alert: NodevipUnsafeValue
          expr: >-
            max by (namespace, job, reason) (nodevip_services{ {{- $ours }}, reason="UnsafeValue"}) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A Service lists an address of a node's own, which kube-vip can delete from that node. Run nodevip status.
        - alert: NodevipNotAnnounced
          expr: >-
            max by (namespace, job, reason) (nodevip_services{ {{- $ours }}, reason=~"NotAnnounced|AddressLost|AddressDuplicated|NoPodOnLeader"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: kube-vip does not bring some Services their traffic ({{`{{ $labels.reason }}`}}). Run nodevip status.
        - alert: NodevipNodeFlapping
          expr: >-
            max by (namespace, job, reason) (nodevip_services{ {{- $ours }}, reason="NodeFlapping"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A Node's addresses keep changing, so its Services are held at older ones. Run nodevip status.
        # One overruled apply is ordinary. A script that still writes the annotation keeps this up for an hour.
        - alert: NodevipValuesOverruled
          expr: sum by (namespace, job) (increase(nodevip_values_overruled_total{ {{- $ours }}}[30m])) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: Something else keeps writing the annotation, and the webhook keeps undoing it. The Services' Events name it.
    {{- end }}
    {{- if $hasDirect }}
    {{- $job := print .Values.name "-direct" }}
    {{- $ours := printf "namespace=%q, job=%q" .Release.Namespace $job }}
    - name: {{ quote $job }}
      rules:
        {{- include "nodevip.processAlerts" (dict "root" $ "job" $job "hasLeader" true
          "outage" "the Services of direct get no addresses and do not follow the Nodes") | nindent 8 }}
        - alert: NodevipDirectUnpublished
          expr: >-
            max by (namespace, job, reason) (nodevip_direct_services{ {{- $ours }}, reason=~"NoAddress|ReservedPort|ProxyModeIPVS|CiliumDropsTraffic"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Some Services of direct have no address ({{`{{ $labels.reason }}`}}). Run nodevip status.
        - alert: NodevipDirectNeedsAttention
          expr: >-
            max by (namespace, job, reason) (nodevip_direct_services{ {{- $ours }}, reason!~"Published|Paused|NoAddress|ReservedPort|ProxyModeIPVS|CiliumDropsTraffic"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Some Services of direct are {{`{{ $labels.reason }}`}}. Run nodevip status.
    {{- end }}
{{- end }}
