apiVersion: 1
providers:
  - name: batchloop
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
