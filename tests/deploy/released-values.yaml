# The chart's values.yaml in the release c118689.
image:
  # Required: where you pushed the Dockerfile's `kb` target.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret, made by you, whose keys become the service's environment:
#   LLMGW_KB_ADMIN_KEY        required, 16 characters or more
#   LLMGW_KB_GATEWAY_SECRET   to believe the identities that the filter asserts
#   LLMGW_KB_EMBEDDINGS_KEY   the key of the server at embeddingsUrl
existingSecret: llmgw-kb

# More than one needs Postgres.
replicas: 1

postgres:
  # A Secret, made by you, that holds a postgres:// URL. Empty means the embedded store.
  existingSecret: ""
  urlKey: url
  # The key of a read replica's URL, if searches should go there.
  readUrlKey: ""
  # A Secret whose ca.crt is mounted, for sslrootcert=/etc/postgres/ca.crt in the URL.
  caSecret: ""
  # For reading, from each pod. Writes and upkeep take 5 more.
  connections: 16

# Models, scopes, collections, bindings and defaults, as for `llmgw-kb apply`. Applied at each start.
config: {}

# An OpenAI-compatible server, ending in /v1. Empty means the built-in embedder, which downloads its
# model from huggingface.co: once onto the volume, or with Postgres into each new pod.
embeddingsUrl: ""
rerankUrl: ""

# The gateway as a browser reaches it, so that the console can show answers too.
gatewayUrl: ""

# How long it goes on serving after SIGTERM, while the proxies learn that it is leaving.
drainSeconds: 5

service:
  port: 8080

# For the embedded store.
persistence:
  size: 10Gi
  # Empty means the cluster's default.
  storageClass: ""
  existingClaim: ""

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  labels: {}

resources:
  requests: {cpu: 500m, memory: 512Mi}

extraEnv: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
