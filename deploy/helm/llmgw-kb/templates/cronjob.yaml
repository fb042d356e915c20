{{- $sync := .Values.sync | default dict }}
{{- $tls := (.Values.tls).existingSecret }}
{{- $known := dict }}
{{- range $sync.sources }}
{{- $id := printf "%s in %s" .name .collection }}
{{- if hasKey $known $id }}
{{- fail (printf "sync.sources has %s twice, and each would remove the other's documents" $id) }}
{{- end }}
{{- $_ := set $known $id true }}
{{- if and (hasPrefix "git+" .from) (not $sync.image) }}
{{- fail "The service's image has no git: set sync.image to one built from the Dockerfile's sync target" }}
{{- end }}
{{- /* A CronJob's name has at most 52 characters, of fewer kinds than a source's. */}}
{{- $name := printf "%s-%s" (include "llmgw-kb.name" $) (regexReplaceAll "[^a-z0-9]+" (lower .name) "-") }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ regexReplaceAll "-+$" (trunc 43 $name) "" }}-{{ printf "%s %s" $.Release.Name $id | sha256sum | trunc 8 }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "llmgw-kb.syncSelector" $ | nindent 4 }}
spec:
  schedule: {{ .schedule | default "*/15 * * * *" | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # One unreadable file fails a run, and the next run is the retry.
      backoffLimit: 0
      activeDeadlineSeconds: {{ $sync.deadlineSeconds | default 21600 | int }}
      template:
        metadata:
          labels:
            {{- include "llmgw-kb.syncSelector" $ | nindent 12 }}
            {{- with $sync.podLabels }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          annotations: {{ toJson ($sync.podAnnotations | default dict) }}
        spec:
          restartPolicy: Never
          serviceAccountName: {{ ($.Values.serviceAccount).existing | default (include "llmgw-kb.name" $) | quote }}
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
          nodeSelector: {{ toJson $.Values.nodeSelector }}
          tolerations: {{ toJson $.Values.tolerations }}
          containers:
            - name: ingest
              image: {{ $sync.image | default (printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion)) | quote }}
              imagePullPolicy: {{ $.Values.image.pullPolicy }}
              args: {{ concat (list "ingest" .collection .from (printf "--source=%s" .name) "--prune") (.args | default list) | toJson }}
              envFrom:
                - secretRef: {name: {{ .existingSecret | default $sync.existingSecret | default "llmgw-sync" | quote }}}
              env:
                - name: LLMGW_KB_URL
                  value: {{ include "llmgw-kb.scheme" $ }}://{{ include "llmgw-kb.host" $ }}:{{ $.Values.service.port }}
                - {name: XDG_CACHE_HOME, value: /tmp/cache}
                {{- if $tls }}
                # The first alone would replace the authorities that sources are trusted by.
                - {name: SSL_CERT_FILE, value: /etc/tls/ca.crt}
                - {name: SSL_CERT_DIR, value: /etc/ssl/certs}
                {{- end }}
                {{- with .env }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
              resources: {{ toJson ($sync.resources | default dict) }}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                {{- if $tls }}
                - {name: tls, mountPath: /etc/tls, readOnly: true}
                {{- end }}
                {{- with .volumeMounts }}
                {{- toYaml . | nindent 16 }}
                {{- end }}
          volumes:
            - name: tmp
              emptyDir: {}
            {{- with $tls }}
            - name: tls
              secret:
                secretName: {{ . | quote }}
                items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
            {{- with .volumes }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
{{- end }}
