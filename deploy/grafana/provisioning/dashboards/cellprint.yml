apiVersion: 1
providers:
  - name: Cellprint
    folder: Cellprint
    type: file
    options:
      path: /etc/grafana/dashboards
