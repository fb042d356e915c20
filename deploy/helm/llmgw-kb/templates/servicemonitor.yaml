{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "llmgw-kb.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "llmgw-kb.selector" . | nindent 6 }}
  endpoints:
    - port: {{ include "llmgw-kb.scheme" . }}
      scheme: {{ include "llmgw-kb.scheme" . }}
      path: /metrics
      {{- with (.Values.tls).existingSecret }}
      tlsConfig:
        # Prometheus calls each pod by its address, which no certificate names.
        serverName: {{ include "llmgw-kb.host" $ }}
        ca:
          secret: {name: {{ . | quote }}, key: ca.crt}
      {{- end }}
{{- end }}
