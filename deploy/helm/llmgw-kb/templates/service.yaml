{{- $scheme := include "llmgw-kb.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "llmgw-kb.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "llmgw-kb.selector" . | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      port: {{ .Values.service.port }}
      targetPort: {{ $scheme }}
      appProtocol: {{ $scheme }}
