{{- if not .Values.postgresql.urlSecret }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "spawnmeter.metadata" (list . "" dict) | nindent 2 }}
spec:
  # A second would keep totals of its own. Replicas need PostgreSQL.
  replicas: 1
  serviceName: {{ include "spawnmeter.name" . }}-web
  selector:
    matchLabels:
      {{- include "spawnmeter.selector" . | nindent 6 }}
  template:
    {{- include "spawnmeter.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.storage.size }}
{{- end }}
