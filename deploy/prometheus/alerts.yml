groups:
  - name: batchloop
    rules:
      - alert: BatchloopDown
        expr: up{job="batchloop"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: The server does not answer.}

      # A reason has no series before its first refusal, and increase() would miss that one.
      - alert: BatchloopLostData
        expr: >
          increase(batchloop_refusals_total{reason="data_loss"}[15m]) > 0
          or (batchloop_refusals_total{reason="data_loss"} unless batchloop_refusals_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: A simulation is lost or damaged. ListSimulations tells why.}

      - alert: BatchloopOutOfRoom
        expr: >
          increase(batchloop_refusals_total{reason=~"limit|resource_exhausted"}[15m]) > 0
          or (batchloop_refusals_total{reason=~"limit|resource_exhausted"} unless batchloop_refusals_total offset 15m)
        labels: {severity: warning}
        annotations: {summary: Calls meet a limit or a full disk.}

      - alert: BatchloopWorkersDie
        expr: increase(batchloop_worker_restarts_total[15m]) > 2
        labels: {severity: warning}
        annotations: {summary: Workers keep dying. They may lack memory.}

      - alert: BatchloopSchedulerSilent
        expr: >
          batchloop_jobs{state="queued"} > 0
          and on (instance, simulation) rate(batchloop_steps_total[5m]) == 0
        for: 25m
        labels: {severity: info}
        annotations: {summary: "Jobs wait in {{ $labels.simulation }}, and nobody steps it."}
