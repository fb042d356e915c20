# Sends one model of ../ai-gateway/gateway.yaml's Gateway to an InferencePool. See docs/inference-extension.md.
apiVersion: aigateway.envoyproxy.io/v1beta1
kind: AIGatewayRoute
metadata:
  name: llm-pool
  namespace: llm
spec:
  parentRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  rules:
    - matches:
        - headers: [{type: Exact, name: x-ai-eg-model, value: my-pooled-model}]
      backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: models}]
      timeouts: {request: 0s}
