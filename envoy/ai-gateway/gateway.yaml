# A Gateway for your AIGatewayRoutes that admits only verified JWTs, for those who do not have one yet.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: llm
  namespace: llm
spec:
  gatewayClassName: eg
  infrastructure:
    parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: llmgw-ai}
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: llm.example.com
      tls:
        certificateRefs: [{name: llm-tls}]
---
# For agents that search for themselves. It is a route of its own so that its cluster's name, which the
# plugin's configuration repeats, cannot pass to a rule for vLLM.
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
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: llm
  namespace: llm
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  jwt:
    providers:
      - name: login
        issuer: https://login.example.com
        audiences: [llm]
        remoteJWKS: {uri: "https://login.example.com/jwks.json"}
