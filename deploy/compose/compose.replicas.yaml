# Two replicas on PostgreSQL behind HAProxy, in place of compose.yaml. Run ./make-secrets first.
name: spawnmeter

services:
  spawnmeter:
    image: haproxy:3.2
    restart: unless-stopped
    ulimits: { nofile: 131072 }
    ports:
      - ${COLLECTOR_BIND:-127.0.0.1}:4317:4317
      - ${COLLECTOR_BIND:-127.0.0.1}:4318:4318
      - ${COLLECTOR_BIND:-127.0.0.1}:9417:9417
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro

  replica-a: &replica
    extends: { file: collector.yaml, service: collector }
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      # Plain text, since the database is reachable only inside this project's network.
      SPAWNMETER_DATABASE_URL: postgres://spawnmeter@postgres/spawnmeter?sslmode=disable
      PGPASSWORD: &password ${DATABASE_PASSWORD:?run ./make-secrets first}
      # HAProxy needs two failed checks, a second apart, to stop sending to a replica.
      SPAWNMETER_DRAIN_DELAY: 5s
  replica-b: *replica

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: spawnmeter
      POSTGRES_PASSWORD: *password
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=spawnmeter]
      interval: 5s
      start_period: 1m
    volumes:
      - postgres:/var/lib/postgresql/data

  prometheus:
    extends: { file: compose.yaml, service: prometheus }
    volumes:
      - ./replica-targets.yml:/etc/prometheus/replicas.yml:ro
  alertmanager:
    extends: { file: compose.yaml, service: alertmanager }
  grafana:
    extends: { file: compose.yaml, service: grafana }

secrets:
  ingest-token: { file: secrets/ingest-token }
  metrics-token: { file: secrets/metrics-token }
  read-token: { file: secrets/read-token }
  grafana-password: { file: secrets/grafana-password }

volumes:
  postgres:
  prometheus:
  alertmanager:
  grafana:
