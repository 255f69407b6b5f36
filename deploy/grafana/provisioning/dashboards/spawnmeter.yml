apiVersion: 1
providers:
  - name: spawnmeter
    folder: spawnmeter
    type: file
    options:
      path: /etc/grafana/dashboards
