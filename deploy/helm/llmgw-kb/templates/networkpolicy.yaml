{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- if not $policy.from }}
{{- fail "networkPolicy.from must name the gateway's pods, or the policy would admit everybody" }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled (not $policy.metricsFrom) }}
{{- fail "The NetworkPolicy would keep Prometheus out: name its pods in networkPolicy.metricsFrom" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "llmgw-kb.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "llmgw-kb.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  # No port is named. The service has only one, and a mesh's tunnel or sidecar adds its own.
  ingress:
    - from:
        {{- toYaml (concat $policy.from ($policy.metricsFrom | default list)) | nindent 8 }}
        {{- if (.Values.sync).sources }}
        - podSelector:
            matchLabels:
              {{- include "llmgw-kb.syncSelector" . | nindent 14 }}
        {{- end }}
  {{- with $policy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
