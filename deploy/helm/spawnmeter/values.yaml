image:
  # Required. Build it from deploy/Dockerfile and push it to your registry.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# Required. A Secret with the keys ingest-token, metrics-token and read-token. Changes to it need no restart.
tokenSecret: ""

tls:
  # A kubernetes.io/tls Secret. With it, every port speaks TLS.
  secret: ""
  # How Prometheus checks that certificate, such as {serverName: spawnmeter.example.com}.
  scrapeConfig: {}

# Without urlSecret, one collector keeps SQLite on a volume, and an update is a short outage.
storage:
  size: 20Gi
  className: ""

postgresql:
  # A Secret whose key `url` is postgres://USER:PASSWORD@HOST/DATABASE. With it, replicas share that database.
  urlSecret: ""
  replicas: 3
  # How long a stopping replica goes on taking exports. It must outlast your load balancer's reaction.
  drainSeconds: 15

# Any flag as its variable, such as SPAWNMETER_SESSION_BUDGET: 250.
env: {}
# For files that flags or the database's URL name, such as --directory or sslrootcert.
extraVolumes: []
extraVolumeMounts: []

# Two Services, so that the OTLP ports can be exposed without the pages.
services:
  otlp:
    type: ClusterIP
    annotations: {}
  web:
    type: ClusterIP
    annotations: {}

# Where people open the pages. Alerts and dashboards link there.
webUrl: http://localhost:9417

prometheusOperator:
  # Adds a ScrapeConfig and a PrometheusRule, and with replicas a PodMonitor.
  enabled: false
  # What your Prometheus selects them by, such as {release: kube-prometheus-stack}.
  labels: {}

grafanaDashboards:
  # Adds a ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"

resources:
  requests:
    cpu: 250m
    memory: 512Mi
podAnnotations: {}
nodeSelector: {}
tolerations: []
