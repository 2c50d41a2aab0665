# For the home box's /metrics. The last rule expects the scrape job to be named `tidewaiter`.
groups:
  - name: tidewaiter
    rules:
      - alert: TidewaiterKeepsPeopleWaiting
        expr: tidewaiter_scan_jobs_oldest_age_seconds{trigger=~"first_seen|webhook"} > 600
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: A job in the {{ $labels.trigger }} lane has been open for {{ $value | humanizeDuration }}.
          description: Run `tidewaiter status`. If the pools are full, add memory, cores or workers.

      # A large backfill is old by nature, so it counts only while it also fails to shrink.
      - alert: TidewaiterIsFallingBehind
        expr: |
          tidewaiter_scan_jobs_oldest_age_seconds{trigger=~"rescan|backfill"} > 3600
          and deriv(tidewaiter_scan_jobs_queued[1h]) >= 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.trigger }} lane is not draining.
          description: Run `tidewaiter status`. Add workers, or rescan less often.

      - alert: TidewaiterMirrorLags
        expr: tidewaiter_scan_mirror_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: PostgreSQL is {{ $value | humanizeDuration }} behind the data directory.
          description: Scans go on, but a restore would lose that much. `tidewaiter doctor` names the cause.

      - alert: TidewaiterAdvisoriesAreStale
        expr: tidewaiter_scan_advisories_age_seconds > 2 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.feed }} advisories are {{ $value | humanizeDuration }} old.
          description: Newer vulnerabilities go unreported. `tidewaiter advisories status` says why.

      - alert: TidewaiterIsDown
        expr: up{job="tidewaiter"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Tidewaiter does not answer at {{ $labels.instance }}.
          description: See `journalctl -u tidewaiter`.
