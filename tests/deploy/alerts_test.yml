# For promtool test rules. Each alert is silent at first, and then fires.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="batchloop"}', values: 1x30 0x30}
      - {series: 'batchloop_refusals_total{reason="data_loss"}', values: _x35 1x25}
      - {series: 'batchloop_refusals_total{reason="limit"}', values: 4x35 5x25}
      - {series: 'batchloop_refusals_total{reason="busy_nodes"}', values: 0+9x60}
      - {series: batchloop_worker_restarts_total, values: 0x10 1x20 2+1x30}
      - {series: 'batchloop_jobs{simulation="left",state="queued"}', values: 3x60}
      - {series: 'batchloop_steps_total{simulation="left"}', values: 0+1x5 5x55}
      - {series: 'batchloop_jobs{simulation="busy",state="queued"}', values: 3x60}
      - {series: 'batchloop_steps_total{simulation="busy"}', values: 0+1x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 25m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="BatchloopDown"}', value: 1}
          - {labels: '{alertname="BatchloopLostData"}', value: 1}
          - {labels: '{alertname="BatchloopOutOfRoom"}', value: 1}
          - {labels: '{alertname="BatchloopWorkersDie"}', value: 1}
          - {labels: '{alertname="BatchloopSchedulerSilent"}', value: 1}
