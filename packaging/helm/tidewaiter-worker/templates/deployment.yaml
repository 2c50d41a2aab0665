apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "worker.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "worker.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "worker.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service named `tidewaiter` would otherwise set TIDEWAITER_… variables.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [worker, --config, /etc/tidewaiter/tidewaiter.toml, --listen, "0.0.0.0:7433", --log-format, json]
          env:
            - name: TIDEWAITER_DATABASE_URL
              valueFrom:
                secretKeyRef: { name: {{ .Values.secret | quote }}, key: database-url }
            - name: TIDEWAITER_IDENTITY_KEY
              valueFrom:
                secretKeyRef: { name: {{ .Values.secret | quote }}, key: identity-key }
            - name: TIDEWAITER_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ .Values.secret | quote }}, key: token, optional: true }
            # A folder of the worker's own, since the volume itself belongs to root.
            - { name: TIDEWAITER_DATA_DIR, value: /var/lib/tidewaiter/data }
            - { name: TMPDIR, value: /var/lib/tidewaiter }
            {{- if .Values.registryLogins }}
            - { name: DOCKER_CONFIG, value: /etc/tidewaiter-logins }
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 7433 }
          # Not /healthz, which needs the token, and fails while PostgreSQL is down: a restart would only lose work.
          livenessProbe:
            tcpSocket: { port: http }
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/tidewaiter, readOnly: true }
            - { name: data, mountPath: /var/lib/tidewaiter }
            {{- if .Values.registryLogins }}
            - { name: logins, mountPath: /etc/tidewaiter-logins, readOnly: true }
            {{- end }}
      volumes:
        - name: config
          secret: { secretName: {{ .Release.Name }}-config }
        - name: data
          emptyDir: {}
        {{- with .Values.registryLogins }}
        - name: logins
          secret:
            secretName: {{ . | quote }}
            items: [{ key: .dockerconfigjson, path: config.json }]
        {{- end }}
