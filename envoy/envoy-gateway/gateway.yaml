# A gateway to vLLM that admits only verified JWTs, for those who do not have one yet.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: llm
  namespace: llm
spec:
  gatewayClassName: eg
  infrastructure:
    parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: llmgw}
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: llm.example.com
      tls:
        certificateRefs: [{name: llm-tls}]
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
      backendRefs: [{name: model-server, port: 8000}]
      # The default of 15 s would cut long answers off.
      timeouts: {request: 0s}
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
# A request's filters are those of the first route that it matches. One that matched none would have no
# filter of ours, and a body-based router could still find it a route.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: llmgw-not-found
  namespace: llm
spec:
  parentRefs: [{name: llm}]
  rules:
    - matches:
        - path: {type: PathPrefix, value: /}
      filters:
        - type: ExtensionRef
          extensionRef: {group: gateway.envoyproxy.io, kind: HTTPRouteFilter, name: llmgw-not-found}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: HTTPRouteFilter
metadata:
  name: llmgw-not-found
  namespace: llm
spec:
  directResponse: {statusCode: 404}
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
