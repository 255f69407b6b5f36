global:
  # Keep it under the collector's --new-series-hold, 75s by default.
  scrape_interval: 30s
  external_labels:
    # Where people open the collector's pages. Alerts link there.
    spawnmeter_url: http://localhost:9417

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # One address, with replicas too: each serves the whole fleet's series, so scraping each would multiply every sum.
  - job_name: spawnmeter
    authorization:
      credentials_file: /run/secrets/metrics-token
    static_configs:
      - targets: [spawnmeter:9417]

  # Each replica's own metrics. A lone collector has them in /metrics, and needs no such file.
  - job_name: spawnmeter-replicas
    metrics_path: /metrics/replica
    authorization:
      credentials_file: /run/secrets/metrics-token
    file_sd_configs:
      - files: [replicas.yml]
