# Alert rules for the metrics of `ringctl serve` or `ringctl run --watch --listen`.
# They take the scrape job to be named `ringctl`. alerts.test.yaml tries each of them.
groups:
  - name: ringctl
    rules:
      - alert: RingctlEngineDead
        # An engine that runs from a schedule is seen at each run, so keep this above the schedule.
        expr: time() - ringctl_engine_seen_timestamp_seconds > 15 * 60
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No ringctl engine has been seen for 15 minutes, so nothing rolls out.

      - alert: RingctlUnreachable
        # An engine that serves its own metrics takes them with it when it dies.
        expr: absent(up{job="ringctl"} == 1)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No ringctl server answers.

      - alert: RingctlEngineStopped
        expr: >-
          ringctl_faults > 0
          or ringctl_engine_trouble == 1
          or time() - ringctl_main_read_timestamp_seconds > 10 * 60
        for: 10m
        labels: { severity: page }
        annotations:
          summary: ringctl cannot read or write main. `ringctl status` says why.

      - alert: RingctlChangeFailed
        expr: ringctl_change_info{reason=~"failed|error"}
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.change }} has failed or is refused."

      - alert: RingctlChangeStuck
        # A wait that ends by itself, such as a soak, is not counted, and neither is a review.
        expr: >-
          time() - ringctl_change_last_event_timestamp_seconds > 24 * 3600
          unless on (instance, change) ringctl_change_wait_end_timestamp_seconds
          unless on (instance, change) ringctl_change_info{state="in-review"}
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Nothing has happened to {{ $labels.change }} for a day."

      - alert: RingctlQuarantineOld
        expr: time() - ringctl_quarantine_start_timestamp_seconds > 7 * 24 * 3600
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.cell }} has been in quarantine for a week, and falls further behind."
