# plugin.yaml for Istio 1.30 and later. Use one or the other: with both, the filter runs twice.
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata:
  name: llmgw
  namespace: llm
spec:
  selector:
    matchLabels: {istio: llm-gateway}
  # No `phase`: the plugin then runs after authentication and authorisation.
  wasm:
    url: oci://registry.example.com/llmgw-rag:0.1.0
    failStrategy: FAIL_RELOAD
    vmConfig:
      env:
        - {name: LLMGW_SALT_SECRET, valueFrom: HOST}
        - {name: LLMGW_KB_GATEWAY_SECRET, valueFrom: HOST}
    pluginConfig:
      retrieval:
        cluster: outbound|8080||llmgw-kb.llm.svc.cluster.local
        secret_env: LLMGW_KB_GATEWAY_SECRET
      embeddings:
        cluster: outbound|8080||llmgw-kb.llm.svc.cluster.local
      discover_models:
        cluster: outbound|8000||model-server.llm.svc.cluster.local
      identity:
        # Istio's fixed name for the claims that a RequestAuthentication has verified.
        jwt: {payload_key: payload}
      salt: {secret_env: LLMGW_SALT_SECRET}
      max_body_bytes: 16777216
      follow_ups: true
---
# Raises the buffer limit from 1 MiB to the plugin's max_body_bytes, for requests with images.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: llmgw-buffer-limit
  namespace: llm
spec:
  workloadSelector:
    labels: {istio: llm-gateway}
  configPatches:
    - applyTo: LISTENER
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value: {per_connection_buffer_limit_bytes: 16777216}
