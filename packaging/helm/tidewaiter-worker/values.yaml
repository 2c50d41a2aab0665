image:
  # Where you have pushed the image that packaging/Containerfile builds.
  repository: tidewaiter
  # The default is the chart's appVersion. It must be the home box's release.
  tag: ""
  pullSecrets: []

# A Secret of your own with the keys `database-url` and `identity-key`, and `token` if /metrics is to be read.
secret: tidewaiter

# A Secret of type kubernetes.io/dockerconfigjson, with logins for the registries that are scanned.
registryLogins: ""

# The home box's configuration file, as with --set-file config=tidewaiter.toml.
config: ""

# More environment variables, such as HTTPS_PROXY or NPM_CONFIG_REGISTRY.
env: []

# The memory limit sizes the sandbox pool: 256 MiB are kept back, and each built-in scan takes 512.
resources:
  requests: { cpu: "2", memory: 2Gi }
  limits: { memory: 2Gi }

# Used only while autoscaling is off.
replicas: 2

autoscaling:
  enabled: true
  minReplicas: 1
  maxReplicas: 10
  # `age` tells a backlog that drains from one that grows. `queued` goes by the queue's length.
  metric: age
  targetAgeSeconds: 120
  targetQueuedPerWorker: 20
  # Labels that narrow the metric, such as `trigger: first_seen` for one lane.
  selector: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
