# A Secret, since the file may hold a password or a webhook's address.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-config
  labels: {{- include "worker.labels" . | nindent 4 }}
stringData:
  tidewaiter.toml: {{ .Values.config | toJson }}
