# An Istio gateway to an InferencePool that admits only verified JWTs. It takes the place of
# ../istio/gateway.yaml. See docs/inference-extension.md.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: llm
  namespace: llm
spec:
  gatewayClassName: istio
  infrastructure:
    # For its pods. The plugin, the two policies below and the chart's NetworkPolicy select them by it.
    labels: {istio: llm-gateway}
    parametersRef: {group: "", kind: ConfigMap, name: llm-gateway}
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: llm.example.com
      tls:
        certificateRefs: [{name: llm-tls}]
---
# Istio lays this over the Deployment that it makes, which gives the plugin its two secrets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: llm-gateway
  namespace: llm
data:
  deployment: |
    spec:
      template:
        spec:
          containers:
            - name: istio-proxy
              envFrom:
                - secretRef: {name: llmgw-gateway}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: llm
  namespace: llm
spec:
  parentRefs: [{name: llm}]
  rules:
    # An allow-list: vLLM reaches the same engine by other paths, such as /invocations.
    - matches:
        - path: {type: Exact, value: /v1/chat/completions}
        - path: {type: Exact, value: /v1/responses}
        - path: {type: Exact, value: /v1/messages}
        - path: {type: Exact, value: /v1/messages/count_tokens}
        - path: {type: Exact, value: /v1/models}
        - path: {type: Exact, value: /v1/llmgw/passage}
      backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: models}]
---
# For agents that search for themselves.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: llmgw-mcp
  namespace: llm
spec:
  parentRefs: [{name: llm}]
  rules:
    - matches:
        - path: {type: Exact, value: /v1/llmgw/mcp}
      filters:
        - type: URLRewrite
          urlRewrite:
            path: {type: ReplaceFullPath, replaceFullPath: /mcp}
        # The filter leaves the caller's credentials here, so that no other route can get them.
        - type: RequestHeaderModifier
          requestHeaderModifier:
            set:
              - {name: authorization, value: "%FILTER_STATE(wasm.llmgw.mcp.authorization:PLAIN)%"}
              - {name: x-llmgw-gateway, value: "%FILTER_STATE(wasm.llmgw.mcp.gateway:PLAIN)%"}
      backendRefs: [{name: llmgw-kb, port: 8080}]
      timeouts: {request: 60s}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata:
  name: llm
  namespace: llm
spec:
  selector:
    matchLabels: {istio: llm-gateway}
  jwtRules:
    - issuer: https://login.example.com
      jwksUri: https://login.example.com/jwks.json
      audiences: [llm]
---
# By itself, a RequestAuthentication lets requests without a token through.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: llm
  namespace: llm
spec:
  selector:
    matchLabels: {istio: llm-gateway}
  action: ALLOW
  rules:
    - from:
        - source: {requestPrincipals: ["*"]}
