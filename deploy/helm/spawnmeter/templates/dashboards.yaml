{{- if .Values.grafanaDashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "spawnmeter.metadata" (list . "-dashboards" .Values.grafanaDashboards.labels) | nindent 2 }}
data:
  {{- range $path := include "spawnmeter.paths" (list . "dashboards/*.json") | fromJsonArray }}
  spawnmeter-{{ base $path }}: |
    {{- include "spawnmeter.linked" (list $ $path) | nindent 4 }}
  {{- end }}
{{- end }}
