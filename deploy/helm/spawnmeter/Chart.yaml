apiVersion: v2
name: spawnmeter
description: OpenTelemetry collector and Prometheus exporter for Claude Code
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
