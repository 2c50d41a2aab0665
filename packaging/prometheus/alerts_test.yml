rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a backlog that drains is no cause for alarm
    interval: 1m
    input_series:
      - { series: 'tidewaiter_scan_jobs_oldest_age_seconds{trigger="backfill"}', values: 0+60x300 }
      - { series: 'tidewaiter_scan_jobs_queued{trigger="backfill"}', values: 9000-20x300 }
      - { series: 'tidewaiter_scan_jobs_oldest_age_seconds{trigger="first_seen"}', values: 30+0x300 }
      - { series: tidewaiter_scan_mirror_lag_seconds, values: 1+0x300 }
      - { series: 'tidewaiter_scan_advisories_age_seconds{feed="npm"}', values: 0+60x300 }
      - { series: 'up{job="tidewaiter"}', values: 1+0x300 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 4h, exp_samples: [] }

  - name: each trouble fires its alert
    interval: 1m
    input_series:
      - { series: 'tidewaiter_scan_jobs_oldest_age_seconds{trigger="backfill"}', values: 0+60x300 }
      - { series: 'tidewaiter_scan_jobs_queued{trigger="backfill"}', values: 100+20x300 }
      - { series: 'tidewaiter_scan_jobs_oldest_age_seconds{trigger="first_seen"}', values: 0+60x300 }
      - { series: tidewaiter_scan_mirror_lag_seconds, values: 0+60x300 }
      - { series: 'tidewaiter_scan_advisories_age_seconds{feed="npm"}', values: 200000+60x300 }
      - { series: 'up{job="tidewaiter"}', values: 0+0x300 }
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 4h
        exp_samples: [{ value: 5 }]
