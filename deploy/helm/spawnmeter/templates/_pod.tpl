{{- define "spawnmeter.pod" -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secret) -}}
{{- $database := .Values.postgresql -}}
metadata:
  labels:
    {{- include "spawnmeter.selector" . | nindent 4 }}
  annotations: {{ toJson .Values.podAnnotations }}
spec:
  automountServiceAccountToken: false
  # A Service would add variables named SPAWNMETER_*, which is where flags come from.
  enableServiceLinks: false
  # Time for the drain delay, the requests under way and a last checkpoint.
  terminationGracePeriodSeconds: {{ add $database.drainSeconds 45 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  tolerations: {{ toJson .Values.tolerations }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "spawnmeter.selector" . | nindent 10 }}
  containers:
    - name: spawnmeter
      image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      ports:
        - { name: otlp-grpc, containerPort: 4317 }
        - { name: otlp-http, containerPort: 4318 }
        - { name: web, containerPort: 9417 }
      env:
        - { name: SPAWNMETER_INGEST_TOKEN_FILE, value: /etc/spawnmeter/tokens/ingest-token }
        - { name: SPAWNMETER_METRICS_TOKEN_FILE, value: /etc/spawnmeter/tokens/metrics-token }
        - { name: SPAWNMETER_READ_TOKEN_FILE, value: /etc/spawnmeter/tokens/read-token }
        {{- if .Values.tls.secret }}
        - { name: SPAWNMETER_TLS_CERT_FILE, value: /etc/spawnmeter/tls/tls.crt }
        - { name: SPAWNMETER_TLS_KEY_FILE, value: /etc/spawnmeter/tls/tls.key }
        {{- end }}
        {{- if $database.urlSecret }}
        - { name: SPAWNMETER_DRAIN_DELAY, value: {{ $database.drainSeconds }}s }
        - name: SPAWNMETER_DATABASE_URL
          valueFrom:
            secretKeyRef: { name: {{ quote $database.urlSecret }}, key: url }
        {{- else }}
        # Below the mount, whose root the collector does not own.
        - { name: SPAWNMETER_DATA_DIR, value: /var/lib/spawnmeter/data }
        {{- end }}
        {{- range $name, $value := .Values.env }}
        {{- /* quote alone would write 1000000 as 1e+06. */}}
        - { name: {{ quote $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }} }
        {{- end }}
      startupProbe:
        httpGet: { path: /-/healthy, port: web, scheme: {{ $scheme }} }
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: { path: /-/healthy, port: web, scheme: {{ $scheme }} }
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: { path: /-/ready, port: web, scheme: {{ $scheme }} }
        periodSeconds: 2
        timeoutSeconds: 2
      resources: {{ toJson .Values.resources }}
      volumeMounts:
        - { name: tmp, mountPath: /tmp }
        - { name: tokens, mountPath: /etc/spawnmeter/tokens, readOnly: true }
        {{- if .Values.tls.secret }}
        - { name: tls, mountPath: /etc/spawnmeter/tls, readOnly: true }
        {{- end }}
        {{- if not $database.urlSecret }}
        - { name: data, mountPath: /var/lib/spawnmeter }
        {{- end }}
        {{- range .Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - { name: tmp, emptyDir: {} }
    - name: tokens
      secret:
        secretName: {{ required "set tokenSecret to a Secret with ingest-token, metrics-token and read-token" .Values.tokenSecret | quote }}
    {{- with .Values.tls.secret }}
    - name: tls
      secret: { secretName: {{ quote . }} }
    {{- end }}
    {{- range .Values.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
