# Adds retrieval to every route of the Gateway `llm`. See docs/envoy-gateway.md.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: llmgw
  namespace: llm
spec:
  # The Gateway, not its routes: a route without the filter would send our keys to its backend.
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  wasm:
    - name: llmgw
      code:
        type: Image
        image: {url: "registry.example.com/llmgw-rag:0.1.0"}
      env:
        hostKeys: [LLMGW_SALT_SECRET, LLMGW_KB_GATEWAY_SECRET]
      config:
        retrieval:
          cluster: llmgw-kb
          # Envoy Gateway's name for the backend of the HTTPRoute llmgw-mcp.
          route_cluster: httproute/llm/llmgw-mcp/rule/0
          secret_env: LLMGW_KB_GATEWAY_SECRET
        embeddings: {cluster: llmgw-kb}
        discover_models: {cluster: llmgw-models}
        identity:
          # The provider's name in the SecurityPolicy.
          jwt: {payload_key: login}
        salt: {secret_env: LLMGW_SALT_SECRET}
        max_body_bytes: 16777216
        follow_ups: true
---
# Envoy Gateway has no other way to declare the clusters that a wasm filter calls.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: llmgw-clusters
  namespace: llm
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: llmgw-kb
      operation:
        op: add
        path: ""
        value:
          name: llmgw-kb
          type: STRICT_DNS
          dns_lookup_family: V4_PREFERRED
          circuit_breakers:
            thresholds: [{max_retries: 1024}]
          load_assignment:
            cluster_name: llmgw-kb
            endpoints:
              - lb_endpoints:
                  - endpoint:
                      address:
                        socket_address: {address: llmgw-kb.llm.svc.cluster.local, port_value: 8080}
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: llmgw-models
      operation:
        op: add
        path: ""
        value:
          name: llmgw-models
          type: STRICT_DNS
          dns_lookup_family: V4_PREFERRED
          load_assignment:
            cluster_name: llmgw-models
            endpoints:
              - lb_endpoints:
                  - endpoint:
                      address:
                        socket_address: {address: model-server.llm.svc.cluster.local, port_value: 8000}
---
# Raises the buffer limits, 32 KiB on HTTP/1.1 and 64 KiB on HTTP/2, to the plugin's max_body_bytes.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: llmgw-buffer-limit
  namespace: llm
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  connection: {bufferLimit: 16Mi}
  http2: {initialStreamWindowSize: 16Mi, initialConnectionWindowSize: 24Mi}
---
# The Gateway names this in `infrastructure.parametersRef`. Envoy AI Gateway needs the one in ../ai-gateway.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: llmgw
  namespace: llm
spec:
  # Wasm would run before these three. A filter that is not in use is passed over, so each is named.
  filterOrder:
    - {name: envoy.filters.http.wasm, after: envoy.filters.http.rbac}
    - {name: envoy.filters.http.wasm, after: envoy.filters.http.local_ratelimit}
    - {name: envoy.filters.http.wasm, after: envoy.filters.http.ratelimit}
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment:
        container:
          # The Secret is in the namespace of the proxy's pods, by default envoy-gateway-system.
          env:
            - name: LLMGW_SALT_SECRET
              valueFrom:
                secretKeyRef: {name: llmgw-gateway, key: LLMGW_SALT_SECRET}
            - name: LLMGW_KB_GATEWAY_SECRET
              valueFrom:
                secretKeyRef: {name: llmgw-gateway, key: LLMGW_KB_GATEWAY_SECRET}
