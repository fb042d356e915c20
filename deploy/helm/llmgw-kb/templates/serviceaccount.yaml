{{- if include "llmgw-kb.createsServiceAccount" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "llmgw-kb.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
