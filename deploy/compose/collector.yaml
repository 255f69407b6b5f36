# What a lone collector and a replica share. Any flag can be added here as its SPAWNMETER_* variable.
services:
  collector:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    restart: unless-stopped
    # Time for the drain delay, the requests under way and a last checkpoint.
    stop_grace_period: 60s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits: { nofile: 131072 }
    secrets: [ingest-token, metrics-token, read-token]
    environment:
      SPAWNMETER_INGEST_TOKEN_FILE: /run/secrets/ingest-token
      SPAWNMETER_METRICS_TOKEN_FILE: /run/secrets/metrics-token
      SPAWNMETER_READ_TOKEN_FILE: /run/secrets/read-token
