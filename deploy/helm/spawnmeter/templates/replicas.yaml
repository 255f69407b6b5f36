{{- if .Values.postgresql.urlSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "spawnmeter.metadata" (list . "" dict) | nindent 2 }}
spec:
  replicas: {{ .Values.postgresql.replicas }}
  # An old replica starts to drain only once a new one has caught up and load balancers have had time to find it.
  minReadySeconds: {{ .Values.postgresql.drainSeconds }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "spawnmeter.selector" . | nindent 6 }}
  template:
    {{- include "spawnmeter.pod" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "spawnmeter.metadata" (list . "" dict) | nindent 2 }}
spec:
  maxUnavailable: 1
  # With the database down no replica is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "spawnmeter.selector" . | nindent 6 }}
{{- end }}
