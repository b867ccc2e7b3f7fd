global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: cellprint
    file_sd_configs:
      - files: [workers.yml]
