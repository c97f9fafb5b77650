# promtool test rules examples/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
  - name: an engine that is last seen after ten minutes
    interval: 5m
    input_series:
      - { series: ringctl_engine_seen_timestamp_seconds, values: 0 300 600x10 }
    alert_rule_test:
      - { alertname: RingctlEngineDead, eval_time: 25m }
      - alertname: RingctlEngineDead
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "No ringctl engine has been seen for 15 minutes, so nothing rolls out." }

  - name: a server that goes away
    interval: 5m
    input_series:
      - { series: 'up{job="ringctl"}', values: 1 1 1 0x5 }
    alert_rule_test:
      - { alertname: RingctlUnreachable, eval_time: 10m }
      - alertname: RingctlUnreachable
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: No ringctl server answers. }

  - name: a push that is rejected for good
    interval: 5m
    input_series:
      - { series: ringctl_engine_trouble, values: 0 1 0 1x5 }
    alert_rule_test:
      - { alertname: RingctlEngineStopped, eval_time: 15m }
      - alertname: RingctlEngineStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: "ringctl cannot read or write main. `ringctl status` says why." }

  - name: a change that has failed, one that soaks, and one in review
    interval: 5m
    input_series:
      - { series: 'ringctl_change_last_event_timestamp_seconds{change="a"}', values: 0x320 }
      - { series: 'ringctl_change_last_event_timestamp_seconds{change="b"}', values: 0x320 }
      - { series: 'ringctl_change_last_event_timestamp_seconds{change="c"}', values: 0x320 }
      - { series: 'ringctl_change_info{change="a",state="failed",reason="failed"}', values: 1x320 }
      - { series: 'ringctl_change_info{change="b",state="waiting",reason="soak"}', values: 1x320 }
      - { series: 'ringctl_change_info{change="c",state="in-review",reason="review"}', values: 1x320 }
      - { series: 'ringctl_change_wait_end_timestamp_seconds{change="b"}', values: 200000x320 }
    alert_rule_test:
      - alertname: RingctlChangeFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: page, change: a, state: failed, reason: failed }
            exp_annotations: { summary: a has failed or is refused. }
      - { alertname: RingctlChangeStuck, eval_time: 23h }
      - alertname: RingctlChangeStuck
        eval_time: 25h
        exp_alerts:
          - exp_labels: { severity: ticket, change: a }
            exp_annotations: { summary: Nothing has happened to a for a day. }

  - name: a cell that stays in quarantine
    interval: 5m
    input_series:
      - { series: 'ringctl_quarantine_start_timestamp_seconds{cell="eu-1"}', values: 0x2400 }
    alert_rule_test:
      - { alertname: RingctlQuarantineOld, eval_time: 6d }
      - alertname: RingctlQuarantineOld
        eval_time: 8d
        exp_alerts:
          - exp_labels: { severity: ticket, cell: eu-1 }
            exp_annotations: { summary: "eu-1 has been in quarantine for a week, and falls further behind." }
