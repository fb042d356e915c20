image:
  # Required: where you pushed the Dockerfile's `kb` target.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret, made by you, whose keys become the service's environment:
#   LLMGW_KB_ADMIN_KEY           required, 16 characters or more
#   LLMGW_KB_GATEWAY_SECRET      to believe the identities that the filter asserts
#   LLMGW_KB_EMBEDDINGS_KEY      the key of the server at embeddingsUrl; with _NAME, of a named server
#   OTEL_EXPORTER_OTLP_HEADERS   the trace collector's credentials
existingSecret: llmgw-kb

# The keys of that Secret that are mounted as files instead: one secret a line, and a change needs no
# restart. Add LLMGW_KB_GATEWAY_SECRET if the Secret has it. A pod does not start without a key named here.
secretFiles: [LLMGW_KB_ADMIN_KEY]

tls:
  # A Secret with tls.crt and tls.key, and for the ServiceMonitor and `sync` ca.crt. The service then speaks
  # only HTTPS, so the gateway must change with it. Empty means plain HTTP.
  existingSecret: ""

serviceAccount:
  # One that you have made. Empty means that the chart makes one. No token is mounted either way.
  existing: ""
  annotations: {}

networkPolicy:
  # Off unless you ask, as the chart cannot know every gateway that calls the service.
  enabled: false
  # Who may call: the gateways of the shipped guides. Add the console's ingress, and whatever ingests
  # besides the jobs of `sync`.
  from:
    - podSelector:
        matchLabels: {istio: llm-gateway}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: envoy-gateway-system}
      podSelector:
        matchLabels:
          gateway.envoyproxy.io/owning-gateway-namespace: llm
          gateway.envoyproxy.io/owning-gateway-name: llm
  # Prometheus's pods, in the same form. Required with serviceMonitor.enabled.
  metricsFrom: []
  # A NetworkPolicy's egress rules. Empty leaves egress open.
  egress: []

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
  # A new pod builds its indexes, in an emptyDir, before it is ready, so a rolling upgrade fails no search.
  # Without this it is ready at once, and builds each index at its first search.
  warm: true
  # Recreate stops the old pods first, for an upgrade whose migration the old release cannot run beside.
  strategy: RollingUpdate

# Models, scopes, collections, bindings and defaults, as for `llmgw-kb apply`. Applied at each start.
config: {}

# A CronJob for each source, which runs `llmgw-kb ingest COLLECTION FROM --source NAME --prune`.
sync:
  # For Git, the Dockerfile's `sync` target, with its tag. Empty means the service's image.
  image: ""
  # A Secret, made by you, whose keys become the jobs' environment: LLMGW_KB_KEY, a key that writes the
  # collections, and whatever the sources need, such as AWS_ACCESS_KEY_ID.
  existingSecret: llmgw-sync
  # Each has a name, a collection and a `from`, and may have a schedule (else every 15 minutes), more args,
  # an existingSecret of its own, env, volumes and volumeMounts.
  sources: []
  # How long a run may take. The next one resumes it.
  deadlineSeconds: 21600
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podLabels: {}
  podAnnotations: {}

# An OpenAI-compatible server, ending in /v1. Empty means the built-in embedder, which downloads its
# model from huggingface.co: once onto the volume, or with Postgres into each new pod.
embeddingsUrl: ""
rerankUrl: ""

# The gateway as a browser reaches it, so that the console can show answers too.
gatewayUrl: ""

# How long a pod may take to download its model and migrate the store. Then it is killed, and the
# migration starts again.
startupSeconds: 3600

# How long it goes on serving after SIGTERM, while the proxies learn that it is leaving.
drainSeconds: 5

log:
  # error, warn, info, debug or trace
  level: info
  # text or json
  format: text
  # Who read and changed what, as JSON lines on standard output.
  audit: true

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

# The memory budget, such as 2GiB. Empty means resources.limits.memory, or without one the node's memory.
memory: ""

resources:
  requests: {cpu: 500m, memory: 512Mi}

# Such as OTEL_EXPORTER_OTLP_ENDPOINT for traces, and LLMGW_KB_EMBEDDINGS_SERVERS for several servers.
extraEnv: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
