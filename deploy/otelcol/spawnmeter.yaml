# For clients that already export to an OpenTelemetry Collector: merge this into its configuration.
#
# Do not count both. spawnmeter serves claude_code_* under the names that otelcol's Prometheus exporters give them, so
# sum() doubles if both reach one Prometheus. Put filter/no_claude_code in each metrics pipeline that leads there.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: localhost:4317
      http:
        endpoint: localhost:4318

processors:
  batch/spawnmeter:
    timeout: 1s
    # Well under spawnmeter's --max-body-mib.
    send_batch_size: 1000
    send_batch_max_size: 1000
  filter/no_claude_code:
    error_mode: ignore
    metrics:
      metric:
        - IsMatch(name, "^claude_code[.]")

exporters:
  # Before otelcol 0.144, this exporter is called otlphttp.
  otlp_http/spawnmeter:
    endpoint: https://spawnmeter.example.com:4318
    headers:
      Authorization: Bearer ${env:SPAWNMETER_INGEST_TOKEN}
    # Unlike the client, otelcol can wait out an outage. A repeated export is counted once.
    retry_on_failure:
      max_elapsed_time: 1h

service:
  # Pipelines of their own: sampling, changing temporality or dropping attributes on the way would change the totals.
  pipelines:
    metrics/spawnmeter:
      receivers: [otlp]
      processors: [batch/spawnmeter]
      exporters: [otlp_http/spawnmeter]
    logs/spawnmeter:
      receivers: [otlp]
      processors: [batch/spawnmeter]
      exporters: [otlp_http/spawnmeter]
    traces/spawnmeter:
      receivers: [otlp]
      processors: [batch/spawnmeter]
      exporters: [otlp_http/spawnmeter]
