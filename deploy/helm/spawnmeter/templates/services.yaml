{{- range $name, $ports := dict "otlp" (dict "otlp-grpc" 4317 "otlp-http" 4318) "web" (dict "web" 9417) }}
{{- $service := get $.Values.services $name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "spawnmeter.metadata" (list $ (print "-" $name) dict) | nindent 2 }}
  annotations: {{ toJson $service.annotations }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "spawnmeter.selector" $ | nindent 4 }}
  ports:
    {{- range $port, $number := $ports }}
    - { name: {{ $port }}, port: {{ $number }}, targetPort: {{ $port }} }
    {{- end }}
{{- end }}
