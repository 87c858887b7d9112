# An example: list each node's bridge.http.listener. Remove the job at the handover, when the ports close.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kraftbridge
    static_configs:
      - targets: ["controller1:9480", "controller2:9480", "controller3:9480"]
