{{- define "spawnmeter.name" -}}
{{ ternary .Release.Name (printf "%s-spawnmeter" .Release.Name) (contains "spawnmeter" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "spawnmeter.selector" -}}
app.kubernetes.io/name: spawnmeter
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, a suffix for the name, and further labels. */}}
{{- define "spawnmeter.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "spawnmeter.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "spawnmeter.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- range $name, $value := index . 2 }}
  {{ $name }}: {{ quote $value }}
  {{- end }}
{{- end }}

{{/* rules/ and dashboards/ are symbolic links to the only copies. Takes the root and a pattern. */}}
{{- define "spawnmeter.paths" -}}
{{- $paths := list -}}
{{- range $path, $_ := (index . 0).Files.Glob (index . 1) }}{{ $paths = append $paths $path }}{{ end -}}
{{- if not $paths }}{{ fail "rules and dashboards must be symbolic links; check out with core.symlinks=true" }}{{ end -}}
{{ toJson $paths }}
{{- end }}

{{/* A file with its links pointed at webUrl. Takes the root and the path. */}}
{{- define "spawnmeter.linked" -}}
{{- $root := index . 0 -}}
{{ $root.Files.Get (index . 1) | replace "http://localhost:9417" (trimSuffix "/" $root.Values.webUrl) }}
{{- end }}

{{- define "spawnmeter.scrapeAccess" -}}
authorization:
  credentials: { name: {{ quote .Values.tokenSecret }}, key: metrics-token }
{{- if .Values.tls.secret }}
tlsConfig: {{ toJson .Values.tls.scrapeConfig }}
{{- end }}
{{- end }}
