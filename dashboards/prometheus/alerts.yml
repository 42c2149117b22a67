# Alert rules. List this file under rule_files in prometheus.yml. alerts_test.yml has their cases.
groups:
  - name: lockstep
    rules:
      # The newest capture stays exported until there is a newer one, so the rules bring their own limit. A run
      # alerts for a week after its capture, or after Prometheus first saw it, which covers runs that arrive late.
      # That takes a retention of over seven days; the default is fifteen.
      - record: instance_run:lockstep_is_recent:bool
        expr: |
          group by (instance, run) (
            time() - lockstep_run_last_seen_timestamp_seconds < 7 * 86400
            or
            lockstep_run_info unless on (instance, run) present_over_time(lockstep_run_info[7d] offset 7d)
          )

      - alert: LockstepStraggler
        expr: |
          max without (finding) (
            lockstep_finding_lost_seconds{kind="slow_rank"} and lockstep_finding_confidence_ratio >= 0.5
          )
          and on (instance, run) instance_run:lockstep_is_recent:bool
        labels:
          severity: warning
        annotations:
          summary: >-
            Rank {{ $labels.rank }}{{ with $labels.host }} on {{ . }}{{ end }} slowed {{ $labels.run }}
            ({{ $labels.cause }}), at a cost of {{ $value | humanizeDuration }} over all ranks.

      - alert: LockstepSlowCollective
        expr: |
          max without (finding) (
            lockstep_finding_lost_seconds{kind="slow_collective"} and lockstep_finding_confidence_ratio >= 0.5
          )
          and on (instance, run) instance_run:lockstep_is_recent:bool
        labels:
          severity: warning
        annotations:
          summary: >-
            A collective of {{ $labels.run }} was far slower than its like ({{ $labels.cause }}), at a cost of
            {{ $value | humanizeDuration }} over all ranks.

      - alert: LockstepHang
        expr: |
          max without (finding) (lockstep_finding_lost_seconds{kind="hang"})
          and on (instance, run) instance_run:lockstep_is_recent:bool
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.run }} hung ({{ $labels.cause }}){{ with $labels.rank }}, at rank {{ . }}{{ end }}{{ with
            $labels.host }} on {{ . }}{{ end }}.

      - alert: LockstepRepeatOffender
        expr: |
          lockstep_host_culprit_runs >= 2
          and (
            time() - lockstep_host_last_culprit_timestamp_seconds < 7 * 86400
            or
            lockstep_host_culprit_runs unless max_over_time(lockstep_host_culprit_runs[7d] offset 7d) >= 2
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} was a culprit in {{ $value }} recent runs. Drain it, and note its repair."

      - alert: LockstepRegression
        expr: lockstep_run_regression_ratio > 0 and on (instance, run) instance_run:lockstep_is_recent:bool
        labels:
          severity: warning
        annotations:
          summary: >-
            The steps of {{ $labels.run }} take {{ $value | humanizePercentage }} longer than in earlier runs of
            its card and hardware.

      # A night, and half a day for the queue and the job.
      - alert: LockstepNightlyStale
        expr: time() - lockstep_last_success_timestamp_seconds > 36 * 3600
        labels:
          severity: warning
        annotations:
          summary: No Lockstep job has finished for {{ $value | humanizeDuration }}. Read the nightly job's log.

      - alert: LockstepMetricsMissing
        expr: absent(lockstep_last_success_timestamp_seconds)
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Prometheus gets nothing from Lockstep, so no other alert can fire.

  # The collector has already waited until it was sure, and drops the series when the job recovers or ends.
  - name: lockstep-live
    interval: 5s
    rules:
      - alert: LockstepLiveHang
        expr: lockstep_live_alert_confidence_ratio{kind="hang"}
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.run }} hangs now ({{ $labels.cause }}){{ with $labels.rank }}, at rank {{ . }}{{ end }}{{ with
            $labels.host }} on {{ . }}{{ end }}.

      - alert: LockstepLiveSlowdown
        expr: lockstep_live_alert_confidence_ratio{kind=~"slow_rank|slow_collective"} >= 0.5
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.run }} is slowed now ({{ $labels.cause }}){{ with $labels.rank }}, by rank {{ . }}{{ end }}{{ with
            $labels.host }} on {{ . }}{{ end }}.
