# Has the gateway call llmgw-kb over TLS, for a chart with tls.existingSecret. See docs/kubernetes.md.
# Put the authority's certificate in both places.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: llmgw-service-tls
  namespace: llm
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: llm}
  # After llmgw-clusters, which adds this cluster.
  priority: 1
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: llmgw-kb
      operation:
        op: add
        path: /transport_socket
        value:
          name: envoy.transport_sockets.tls
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
            sni: llmgw-kb.llm.svc.cluster.local
            common_tls_context:
              tls_params: {tls_maximum_protocol_version: TLSv1_3}
              validation_context:
                match_typed_subject_alt_names:
                  - {san_type: DNS, matcher: {exact: llmgw-kb.llm.svc.cluster.local}}
                trusted_ca:
                  inline_string: |
                    THE AUTHORITY'S CERTIFICATE, AS PEM
---
# For the MCP route, whose cluster Envoy Gateway makes itself.
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  name: llmgw-kb
  namespace: llm
spec:
  targetRefs: [{group: "", kind: Service, name: llmgw-kb}]
  validation:
    hostname: llmgw-kb.llm.svc.cluster.local
    caCertificateRefs: [{group: "", kind: ConfigMap, name: llmgw-kb-ca}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: llmgw-kb-ca
  namespace: llm
data:
  ca.crt: |
    THE AUTHORITY'S CERTIFICATE, AS PEM
