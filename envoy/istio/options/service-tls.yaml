# Has the gateway call llmgw-kb over TLS, for a chart with tls.existingSecret. See docs/kubernetes.md.
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  name: llmgw-kb
  namespace: llm
spec:
  host: llmgw-kb.llm.svc.cluster.local
  workloadSelector:
    matchLabels: {istio: llm-gateway}
  trafficPolicy:
    tls:
      mode: SIMPLE
      # A Secret in the gateway's namespace, with the authority's certificate in ca.crt.
      credentialName: llmgw-kb-cacert
      sni: llmgw-kb.llm.svc.cluster.local
      subjectAltNames: [llmgw-kb.llm.svc.cluster.local]
