# promtool test rules dashboards/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1h

tests:
  - name: Findings alert for a week, if they are sure enough
    interval: 1h
    input_series:
      - series: lockstep_run_info{run="llama"}
        values: 1x240
      - series: lockstep_run_last_seen_timestamp_seconds{run="llama"}
        values: 0x240
      - series: lockstep_run_regression_ratio{run="llama"}
        values: 0.25x240
      - series: lockstep_finding_lost_seconds{run="llama", finding="0", kind="slow_rank", cause="compute", rank="5", host="gpu-002"}
        values: 90x240
      - series: lockstep_finding_confidence_ratio{run="llama", finding="0", kind="slow_rank", cause="compute", rank="5", host="gpu-002"}
        values: 0.9x240
      - series: lockstep_finding_lost_seconds{run="llama", finding="1", kind="slow_rank", cause="pause", rank="7"}
        values: 3x240
      - series: lockstep_finding_confidence_ratio{run="llama", finding="1", kind="slow_rank", cause="pause", rank="7"}
        values: 0.3x240
      - series: lockstep_finding_lost_seconds{run="llama", finding="2", kind="slow_collective", cause="network"}
        values: 2x240
      - series: lockstep_finding_confidence_ratio{run="llama", finding="2", kind="slow_collective", cause="network"}
        values: 0.7x240
    alert_rule_test:
      - alertname: LockstepStraggler
        eval_time: 6d
        exp_alerts:
          - exp_labels: {severity: warning, run: llama, kind: slow_rank, cause: compute, rank: "5", host: gpu-002}
            exp_annotations:
              summary: Rank 5 on gpu-002 slowed llama (compute), at a cost of 1m 30s over all ranks.
      - alertname: LockstepSlowCollective
        eval_time: 6d
        exp_alerts:
          - exp_labels: {severity: warning, run: llama, kind: slow_collective, cause: network}
            exp_annotations:
              summary: A collective of llama was far slower than its like (network), at a cost of 2s over all ranks.
      - alertname: LockstepRegression
        eval_time: 6d
        exp_alerts:
          - exp_labels: {severity: warning, run: llama}
            exp_annotations:
              summary: The steps of llama take 25% longer than in earlier runs of its card and hardware.
      - {alertname: LockstepHang, eval_time: 6d}
      - {alertname: LockstepStraggler, eval_time: 8d}
      - {alertname: LockstepSlowCollective, eval_time: 8d}
      - {alertname: LockstepRegression, eval_time: 8d}

  - name: A hang that arrives late alerts for a week after it appears
    interval: 1h
    input_series:
      - series: lockstep_run_info{run="job-7"}
        values: _x48 1x240
      - series: lockstep_run_last_seen_timestamp_seconds{run="job-7"}
        values: _x48 -9000000+0x240
      - series: lockstep_run_regression_ratio{run="job-7"}
        values: _x48 0x240
      - series: lockstep_finding_lost_seconds{run="job-7", finding="0", kind="hang", cause="not_entered", rank="3", host="n1"}
        values: _x48 0x240
    alert_rule_test:
      - alertname: LockstepHang
        eval_time: 8d
        exp_alerts:
          - exp_labels: {severity: critical, run: job-7, kind: hang, cause: not_entered, rank: "3", host: n1}
            exp_annotations:
              summary: job-7 hung (not_entered), at rank 3 on n1.
      - {alertname: LockstepRegression, eval_time: 8d}
      - {alertname: LockstepHang, eval_time: 10d}

  - name: A new capture under an old name alerts again
    interval: 1h
    input_series:
      - series: lockstep_run_info{run="latest"}
        values: 1x240
      - series: lockstep_run_last_seen_timestamp_seconds{run="latest"}
        values: 0x215 777600x24
      - series: lockstep_finding_lost_seconds{run="latest", finding="0", kind="hang", cause="deadlock"}
        values: 600x240
    alert_rule_test:
      - {alertname: LockstepHang, eval_time: 8d}
      - alertname: LockstepHang
        eval_time: 10d
        exp_alerts:
          - exp_labels: {severity: critical, run: latest, kind: hang, cause: deadlock}
            exp_annotations:
              summary: latest hung (deadlock).

  - name: A host is a repeat offender from its second run, for a week
    interval: 1h
    input_series:
      - series: lockstep_host_culprit_runs{host="gpu-002"}
        values: 1x23 2x240
      - series: lockstep_host_last_culprit_timestamp_seconds{host="gpu-002"}
        values: 0x23 86400x240
    alert_rule_test:
      - {alertname: LockstepRepeatOffender, eval_time: 12h}
      - alertname: LockstepRepeatOffender
        eval_time: 2d
        exp_alerts:
          - exp_labels: {severity: warning, host: gpu-002}
            exp_annotations:
              summary: gpu-002 was a culprit in 2 recent runs. Drain it, and note its repair.
      - {alertname: LockstepRepeatOffender, eval_time: 9d}

  - name: One missed night is stale, and then the series goes
    interval: 1h
    input_series:
      - series: lockstep_last_success_timestamp_seconds
        values: 0x48
    alert_rule_test:
      - {alertname: LockstepNightlyStale, eval_time: 30h}
      - alertname: LockstepNightlyStale
        eval_time: 40h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No Lockstep job has finished for 1d 16h 0m 0s. Read the nightly job's log.
      - {alertname: LockstepMetricsMissing, eval_time: 48h}
      - alertname: LockstepMetricsMissing
        eval_time: 51h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus gets nothing from Lockstep, so no other alert can fire.

  - name: A live alert fires until it is withdrawn
    interval: 1h
    input_series:
      - series: lockstep_live_alert_confidence_ratio{run="llama", kind="hang", cause="not_entered", rank="5", host="gpu-002"}
        values: 0.4 0.4 stale
      - series: lockstep_live_alert_confidence_ratio{run="qwen", kind="slow_collective", cause="network"}
        values: 0.7 0.7 stale
      - series: lockstep_live_alert_confidence_ratio{run="qwen", kind="slow_rank", cause="pause", rank="7"}
        values: 0.3 0.3 stale
      - series: lockstep_live_alert_confidence_ratio{run="qwen", kind="imbalance", cause="stage"}
        values: 0.9 0.9 stale
    alert_rule_test:
      - alertname: LockstepLiveHang
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, run: llama, kind: hang, cause: not_entered, rank: "5", host: gpu-002}
            exp_annotations:
              summary: llama hangs now (not_entered), at rank 5 on gpu-002.
      - alertname: LockstepLiveSlowdown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, run: qwen, kind: slow_collective, cause: network}
            exp_annotations:
              summary: qwen is slowed now (network).
      - alertname: LockstepLiveHang
        eval_time: 2h
      - alertname: LockstepLiveSlowdown
        eval_time: 2h
