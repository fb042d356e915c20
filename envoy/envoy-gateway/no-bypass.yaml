# An EnvoyExtensionPolicy for a route or a listener replaces the Gateway's, and so takes the filter away
# there. This has Kubernetes refuse one. It needs Kubernetes 1.30, and a cluster's administrator to apply it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: llmgw-no-bypass
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [gateway.envoyproxy.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [envoyextensionpolicies]
  validations:
    # A merge keeps the Gateway's list of wasm filters, unless the route has a list of its own.
    - expression: object.metadata.name == 'llmgw' || (has(object.spec.mergeType) && !has(object.spec.wasm))
      message: >-
        This would replace the policy llmgw, and send llmgw's keys to the route's backend.
        Add the extension to llmgw, or give it a mergeType and no wasm.
    - expression: >-
        object.metadata.name != 'llmgw' || (
          has(object.spec.wasm) && object.spec.wasm.exists(it, has(it.name) && it.name == 'llmgw') &&
          has(object.spec.targetRefs) &&
          object.spec.targetRefs.exists(it, it.kind == 'Gateway' && !has(it.sectionName)))
      message: >-
        The policy llmgw must keep its wasm filter and target a whole Gateway,
        or some routes would send llmgw's keys to their backends.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: llmgw-no-bypass
spec:
  policyName: llmgw-no-bypass
  validationActions: [Deny]
  matchResources:
    # Every namespace from which the Gateway takes routes.
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: llm}
