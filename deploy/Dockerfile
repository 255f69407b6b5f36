# From the repository's root: docker build -f deploy/Dockerfile -t spawnmeter .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/spawnmeter /spawnmeter

FROM debian:bookworm-slim
# The certificates are for TLS to PostgreSQL, and curl is for the health check.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 0700 /var/lib/spawnmeter
COPY --from=build /spawnmeter /usr/local/bin/spawnmeter
USER 65532:65532
# Listening beyond loopback, it refuses to start without token files or --no-authentication.
ENV SPAWNMETER_OTLP_LISTEN=:4317,:4318 \
    SPAWNMETER_WEB_LISTEN=:9417 \
    SPAWNMETER_DATA_DIR=/var/lib/spawnmeter
EXPOSE 4317 4318 9417
HEALTHCHECK --interval=5s --start-period=5m \
    CMD ["sh", "-c", "curl -fs http://127.0.0.1:9417/-/ready || curl -fsk https://127.0.0.1:9417/-/ready"]
ENTRYPOINT ["spawnmeter"]
