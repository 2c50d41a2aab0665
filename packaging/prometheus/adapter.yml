# Values for the prometheus-adapter chart, which hand the home box's metrics to the workers' autoscaler.
rules:
  external:
    - seriesQuery: tidewaiter_scan_jobs_oldest_age_seconds
      resources: { namespaced: false }
      metricsQuery: max(<<.Series>>{<<.LabelMatchers>>})
    - seriesQuery: tidewaiter_scan_jobs_queued
      resources: { namespaced: false }
      metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})
