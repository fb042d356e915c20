# Puts the filter before Envoy AI Gateway's ext_proc, which keeps the body that it sees and sends that one
# again on a retry. It goes with ../envoy-gateway/policy.yaml. See docs/ai-gateway.md.
#
# The ext_proc cannot be named in `filterOrder`. It places itself before any wasm filter, unless a buffer
# filter comes later: then it follows that. So this policy adds a buffer filter, and the next moves it.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: llmgw-buffer
  namespace: llm
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  requestBuffer: {limit: 16Mi}
---
# The Gateway names this in `infrastructure.parametersRef`.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: llmgw-ai
  namespace: llm
spec:
  # The last two keep your own filters behind the AI gateway's, where they see its x-ai-eg-model.
  filterOrder:
    - {name: envoy.filters.http.buffer, after: envoy.filters.http.wasm}
    - {name: envoy.filters.http.ext_proc, after: envoy.filters.http.buffer}
    - {name: envoy.filters.http.lua, after: envoy.filters.http.buffer}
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
