# Each case lists every alert that fires, so it also shows that the others stay quiet. Samples are a minute apart.
rule_files: [webhook.json]
tests:
  - name: a healthy install is quiet, even with a replica down
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: up{namespace="nodevip-system",job="nodevip",pod="b"}
        values: 0x60
      - series: nodevip_leader{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_cache_age_seconds{namespace="nodevip-system",job="nodevip",resource="nodes"}
        values: 30x60
      - series: nodevip_cache_age_seconds{namespace="nodevip-system",job="nodevip",resource="services"}
        values: 40x60
      - series: nodevip_repairs_total{namespace="nodevip-system",job="nodevip"}
        values: 4x60
      - series: nodevip_reviews_total{namespace="nodevip-system",job="nodevip",outcome="patched"}
        values: 0+9x60
      - series: nodevip_patches_total{namespace="nodevip-system",job="nodevip",outcome="conflict"}
        values: 0+1x60
      - series: nodevip_review_duration_seconds_bucket{namespace="nodevip-system",job="nodevip",le="0.1"}
        values: 0+9x60
      - series: nodevip_review_duration_seconds_bucket{namespace="nodevip-system",job="nodevip",le="+Inf"}
        values: 0+9x60
      - series: nodevip_certificate_expiry_timestamp_seconds{namespace="nodevip-system",job="nodevip",certificate="serving"}
        values: 2592000x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="Managed"}
        values: 5x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="Paused"}
        values: 1x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="Held"}
        values: 0x60
    promql_expr_test:
      - expr: &firing count by (alertname, resource, certificate, reason) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: every replica is down
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x10 0x50
    promql_expr_test:
      - expr: *firing
        eval_time: 13m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="NodevipDown"}', value: 1 }

  - name: a handover is quiet, a lasting vacancy is not
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_leader{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1 1 0 1x10 0x40
      - series: nodevip_leader{namespace="nodevip-system",job="nodevip",pod="b"}
        values: 0x60
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="NodevipNoLeader"}', value: 1 }

  - name: each cache is judged by its own watch timeout
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_cache_age_seconds{namespace="nodevip-system",job="nodevip",resource="nodes"}
        values: 0+60x60
      - series: nodevip_cache_age_seconds{namespace="nodevip-system",job="nodevip",resource="services"}
        values: 0+60x60
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="NodevipCacheStale",resource="nodes"}', value: 1 }
          - { labels: '{alertname="NodevipCacheStale",resource="services"}', value: 1 }

  - name: one repair alerts, and the alert clears
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_repairs_total{namespace="nodevip-system",job="nodevip"}
        values: 0x5 1x55
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="NodevipWebhookMissed"}', value: 1 }
      - expr: *firing
        eval_time: 50m
        exp_samples: []

  - name: a single failure is quiet, lasting ones are not
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_patches_total{namespace="nodevip-system",job="nodevip",outcome="failed"}
        values: 0 1x29 2+1x30
      - series: nodevip_reviews_total{namespace="nodevip-system",job="nodevip",outcome="rejected"}
        values: 0 1x29 2+1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples: []
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - { labels: '{alertname="NodevipPatchesFailing"}', value: 1 }
          - { labels: '{alertname="NodevipReviewsFailing"}', value: 1 }

  - name: reviews are slow
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_review_duration_seconds_bucket{namespace="nodevip-system",job="nodevip",le="0.5"}
        values: 0+5x60
      - series: nodevip_review_duration_seconds_bucket{namespace="nodevip-system",job="nodevip",le="1"}
        values: 0+10x60
      - series: nodevip_review_duration_seconds_bucket{namespace="nodevip-system",job="nodevip",le="+Inf"}
        values: 0+10x60
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="NodevipReviewsSlow"}', value: 1 }

  - name: a certificate has a day left
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_certificate_expiry_timestamp_seconds{namespace="nodevip-system",job="nodevip",certificate="serving"}
        values: 86400x60
      - series: nodevip_certificate_expiry_timestamp_seconds{namespace="nodevip-system",job="nodevip",certificate="ca"}
        values: 31536000x60
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="NodevipCertificateExpiring",certificate="serving"}', value: 1 }

  - name: Services stay held
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip",pod="a"}
        values: 1x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="Held"}
        values: 2x60
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="NodevipServicesNeedAttention",reason="Held"}', value: 1 }

  - name: writes are refused, contested or over a limit
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip"}
        values: 1x180
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="WriteRefused"}
        values: 1x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="RivalWriter"}
        values: 1x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="DiscoveryFailing"}
        values: 1x60
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="OverLimit"}
        values: 1x60
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="NodevipServicesNeedAttention",reason="WriteRefused"}', value: 1 }
          - { labels: '{alertname="NodevipServicesNeedAttention",reason="RivalWriter"}', value: 1 }
          - { labels: '{alertname="NodevipServicesNeedAttention",reason="DiscoveryFailing"}', value: 1 }
          - { labels: '{alertname="NodevipServicesNeedAttention",reason="OverLimit"}', value: 1 }

  - name: an unsafe value alerts soon, and the alert clears
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip"}
        values: 1x180
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="UnsafeValue"}
        values: 1x10 0x50
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="NodevipUnsafeValue",reason="UnsafeValue"}', value: 1 }
      - expr: *firing
        eval_time: 12m
        exp_samples: []

  - name: kube-vip may lag, but not for minutes
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip"}
        values: 1x180
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="NotAnnounced"}
        values: 1 1 0x8 1x50
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="AddressLost"}
        values: 1 1 0x8 1x50
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="AddressDuplicated"}
        values: 1 1 0x8 1x50
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="NoPodOnLeader"}
        values: 1 1 0x8 1x50
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - { labels: '{alertname="NodevipNotAnnounced",reason="NotAnnounced"}', value: 1 }
          - { labels: '{alertname="NodevipNotAnnounced",reason="AddressLost"}', value: 1 }
          - { labels: '{alertname="NodevipNotAnnounced",reason="AddressDuplicated"}', value: 1 }
          - { labels: '{alertname="NodevipNotAnnounced",reason="NoPodOnLeader"}', value: 1 }

  - name: a short flap is quiet, a lasting one is not
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip"}
        values: 1x180
      - series: nodevip_services{namespace="nodevip-system",job="nodevip",reason="NodeFlapping"}
        values: 1x4 0x15 1x40
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="NodevipNodeFlapping",reason="NodeFlapping"}', value: 1 }

  - name: one overruled apply is quiet, a script that runs every 15 minutes is not
    interval: 1m
    input_series:
      - series: up{namespace="nodevip-system",job="nodevip"}
        values: 1x180
      - series: nodevip_values_overruled_total{namespace="nodevip-system",job="nodevip"}
        values: 0 1x69 2x14 3x14 4x14 5x14 6x14 7x14
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 65m
        exp_samples: []
      - expr: *firing
        eval_time: 140m
        exp_samples:
          - { labels: '{alertname="NodevipValuesOverruled"}', value: 1 }
