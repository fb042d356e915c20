# A gateway to vLLM that admits only verified JWTs, for those who do not have one yet.
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  name: llm
  namespace: llm
spec:
  selector: {istio: llm-gateway}
  servers:
    - port: {number: 443, name: https, protocol: HTTPS}
      hosts: [llm.example.com]
      tls: {mode: SIMPLE, credentialName: llm-tls}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: llm
  namespace: llm
spec:
  hosts: [llm.example.com]
  gateways: [llm]
  http:
    # An allow-list: vLLM reaches the same engine by other paths, such as /invocations.
    - match:
        - uri: {exact: /v1/chat/completions}
        - uri: {exact: /v1/responses}
        - uri: {exact: /v1/messages}
        - uri: {exact: /v1/messages/count_tokens}
        - uri: {exact: /v1/models}
        - uri: {exact: /v1/llmgw/passage}
      route:
        - destination:
            host: model-server.llm.svc.cluster.local
            port: {number: 8000}
    # For agents that search for themselves.
    - match:
        - uri: {exact: /v1/llmgw/mcp}
      rewrite: {uri: /mcp}
      # The filter leaves the caller's credentials here, so that no other route can get them.
      headers:
        request:
          set:
            authorization: "%FILTER_STATE(wasm.llmgw.mcp.authorization:PLAIN)%"
            x-llmgw-gateway: "%FILTER_STATE(wasm.llmgw.mcp.gateway:PLAIN)%"
      route:
        - destination:
            host: llmgw-kb.llm.svc.cluster.local
            port: {number: 8080}
      timeout: 60s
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
