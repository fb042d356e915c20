{{- $postgres := .Values.postgres }}
{{- $strategy := $postgres.strategy | default "RollingUpdate" }}
{{- $startupSeconds := .Values.startupSeconds | default 3600 }}
{{- $tls := (.Values.tls).existingSecret }}
{{- $scheme := include "llmgw-kb.scheme" . }}
{{- if not $postgres.existingSecret }}
{{- if gt (int .Values.replicas) 1 }}
{{- fail "Several replicas cannot share the embedded store: set postgres.existingSecret" }}
{{- end }}
{{- if or $postgres.readUrlKey $postgres.caSecret }}
{{- fail "postgres.readUrlKey and postgres.caSecret need postgres.existingSecret" }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "llmgw-kb.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $postgres.existingSecret }}
  strategy:
    type: {{ $strategy }}
    {{- if eq $strategy "RollingUpdate" }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  # Time for the proxies to learn of a new pod before an old one leaves.
  minReadySeconds: {{ .Values.drainSeconds }}
  # An hour after its start for a new pod to build its indexes. The default is ten minutes for both.
  progressDeadlineSeconds: {{ add $startupSeconds 3600 }}
  {{- else }}
  # One process owns the embedded store, so the old pod must end before the new one starts.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "llmgw-kb.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "llmgw-kb.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ (.Values.serviceAccount).existing | default (include "llmgw-kb.name" .) | quote }}
      automountServiceAccountToken: false
      # Kubernetes would name a Service's variables LLMGW_KB_*, like the service's own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- if gt (int .Values.replicas) 1 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "llmgw-kb.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: kb
          image: "{{ required "Set image.repository to the image of llmgw-kb" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            {{- if $postgres.existingSecret }}
            - --database-connections={{ $postgres.connections }}
            - --index-dir=/data/indexes
            {{- if ne (toString $postgres.warm) "false" }}
            - --warm
            {{- end }}
            {{- else }}
            - --data=/data/kb
            {{- end }}
            - --listen=0.0.0.0:8080
            - --drain-seconds={{ .Values.drainSeconds }}
            {{- with (.Values.log).level }}
            - --log-level={{ . }}
            {{- end }}
            {{- with (.Values.log).format }}
            - --log-format={{ . }}
            {{- end }}
            {{- if eq (toString (.Values.log).audit) "false" }}
            - --audit-log=off
            {{- end }}
            {{- if $tls }}
            - --tls-cert=/etc/tls/tls.crt
            - --tls-key=/etc/tls/tls.key
            {{- end }}
            {{- with .Values.memory }}
            - {{ printf "--memory=%s" . | quote }}
            {{- end }}
            {{- if .Values.config }}
            - --config=/etc/llmgw/kb.yaml
            {{- end }}
            {{- with .Values.embeddingsUrl }}
            - {{ printf "--embeddings-url=%s" . | quote }}
            {{- end }}
            {{- with .Values.rerankUrl }}
            - {{ printf "--rerank-url=%s" . | quote }}
            {{- end }}
            {{- with .Values.gatewayUrl }}
            - {{ printf "--gateway-url=%s" . | quote }}
            {{- end }}
          envFrom:
            - secretRef: {name: {{ .Values.existingSecret | quote }}}
          env:
            - {name: HF_HOME, value: /data/models}
            {{- range .Values.secretFiles }}
            # Emptied, or the value from envFrom would stay valid after a rotation.
            - {name: {{ . }}, value: ""}
            - {name: {{ . }}_FILE, value: /etc/secrets/{{ . }}}
            {{- end }}
            {{- if $postgres.existingSecret }}
            - name: LLMGW_KB_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ $postgres.existingSecret | quote }}, key: {{ $postgres.urlKey | quote }}}
            {{- end }}
            {{- with $postgres.readUrlKey }}
            - name: LLMGW_KB_READ_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ $postgres.existingSecret | quote }}, key: {{ . | quote }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: {{ $scheme }}, containerPort: 8080}
          # Warming delays only readiness.
          startupProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            failureThreshold: {{ div $startupSeconds 2 }}
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/llmgw, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.secretFiles }}
            - {name: secrets, mountPath: /etc/secrets, readOnly: true}
            {{- end }}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
            {{- end }}
            {{- if $postgres.caSecret }}
            - {name: postgres-ca, mountPath: /etc/postgres, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- if $postgres.existingSecret }}
          # The indexes and the models, both of which a pod can make again.
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "llmgw-kb.name" .) }}
          {{- end }}
        - name: config
          configMap:
            name: {{ include "llmgw-kb.name" . }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.secretFiles }}
        - name: secrets
          secret:
            secretName: {{ $.Values.existingSecret | quote }}
            items:
              {{- range . }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
        {{- with $tls }}
        - name: tls
          secret:
            secretName: {{ . | quote }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
        {{- end }}
        {{- with $postgres.caSecret }}
        - name: postgres-ca
          secret:
            secretName: {{ . | quote }}
            # An operator's Secret may hold the authority's key too.
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
