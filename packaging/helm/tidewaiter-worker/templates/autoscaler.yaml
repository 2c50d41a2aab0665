{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $.Release.Name | quote }}
  labels: {{- include "worker.labels" $ | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name | quote }} }
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: External
      external:
        {{- if eq .metric "age" }}
        target: { type: Value, value: {{ .targetAgeSeconds | int64 | quote }} }
        metric:
          name: tidewaiter_scan_jobs_oldest_age_seconds
        {{- else if eq .metric "queued" }}
        target: { type: AverageValue, averageValue: {{ .targetQueuedPerWorker | int64 | quote }} }
        metric:
          name: tidewaiter_scan_jobs_queued
        {{- else }}
        {{- fail "autoscaling.metric must be age or queued" }}
        {{- end }}
          selector:
            matchLabels: {{ toJson .selector }}
{{- end }}
{{- end }}
