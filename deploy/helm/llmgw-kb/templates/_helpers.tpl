{{/* A release named llmgw-kb gives the Service that the shipped mesh configurations call. */}}
{{- define "llmgw-kb.name" -}}
{{ contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "llmgw-kb.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* Another name than the service's pods have, or the Service would send requests to a job. */}}
{{- define "llmgw-kb.syncSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}-sync
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "llmgw-kb.metadata" -}}
name: {{ include "llmgw-kb.name" . }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "llmgw-kb.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "llmgw-kb.host" -}}
{{ include "llmgw-kb.name" . }}.{{ .Release.Namespace }}.svc.cluster.local
{{- end }}

{{/* `helm upgrade --reuse-values` leaves newer values unset, so templates read those as (.Values.a).b. */}}
{{- define "llmgw-kb.scheme" -}}
{{ (.Values.tls).existingSecret | empty | ternary "http" "https" }}
{{- end }}

{{- define "llmgw-kb.createsServiceAccount" -}}
{{ if not (.Values.serviceAccount).existing }}true{{ end }}
{{- end }}
