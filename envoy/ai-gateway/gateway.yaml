# An Envoy AI Gateway that admits only verified JWTs, for those who do not have one yet.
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
apiVersion: aigateway.envoyproxy.io/v1beta1
kind: AIGatewayRoute
metadata:
  name: llm
  namespace: llm
spec:
  parentRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  rules:
    - matches:
        - headers: [{type: Exact, name: x-ai-eg-model, value: my-model}]
      backendRefs: [{name: model-server}]
      timeouts: {request: 0s}
---
apiVersion: aigateway.envoyproxy.io/v1beta1
kind: AIServiceBackend
metadata:
  name: model-server
  namespace: llm
spec:
  schema: {name: OpenAI}
  backendRef: {group: gateway.envoyproxy.io, kind: Backend, name: model-server}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: Backend
metadata:
  name: model-server
  namespace: llm
spec:
  endpoints:
    - fqdn: {hostname: model-server.llm.svc.cluster.local, port: 8000}
---
# For agents that search for themselves. The filter hands the service their credentials. It is a route
# of its own so that its cluster's name, which the policy repeats, cannot pass to a rule for vLLM.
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
