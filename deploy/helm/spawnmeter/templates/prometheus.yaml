{{- if .Values.prometheusOperator.enabled }}
{{- $labels := .Values.prometheusOperator.labels }}
{{- $scheme := ternary "http" "https" (empty .Values.tls.secret) }}
# Not a ServiceMonitor, which scrapes each pod: replicas serve the same series, so every sum would be multiplied.
apiVersion: monitoring.coreos.com/v1alpha1
kind: ScrapeConfig
metadata:
  {{- include "spawnmeter.metadata" (list . "" $labels) | nindent 2 }}
spec:
  scrapeInterval: 30s
  scheme: {{ upper $scheme }}
  {{- include "spawnmeter.scrapeAccess" . | nindent 2 }}
  staticConfigs:
    - targets: ["{{ include "spawnmeter.name" . }}-web.{{ .Release.Namespace }}.svc:9417"]
  relabelings:
    - { targetLabel: job, replacement: spawnmeter }
{{- if .Values.postgresql.urlSecret }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "spawnmeter.metadata" (list . "" $labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "spawnmeter.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: web
      path: /metrics/replica
      interval: 30s
      scheme: {{ $scheme }}
      {{- include "spawnmeter.scrapeAccess" . | nindent 6 }}
      relabelings:
        - { targetLabel: job, replacement: spawnmeter-replicas }
{{- end }}
{{- range $path := include "spawnmeter.paths" (list . "rules/*.yml") | fromJsonArray }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "spawnmeter.metadata" (list $ (print "-" (base $path | trimSuffix ".yml")) $labels) | nindent 2 }}
spec:
  {{- include "spawnmeter.linked" (list $ $path) | nindent 2 }}
{{- end }}
{{- end }}
