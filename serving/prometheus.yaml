# For a Prometheus that shares a network with the service in compose.yaml.
scrape_configs:
  - job_name: ranker
    scrape_interval: 15s
    metrics_path: /monitoring/prometheus/metrics
    static_configs:
      - targets: ["ranker:8501"]
