# For `promtool test rules`: the alerts that take too long to test on a running Prometheus.
rule_files: [../../deploy/monitoring/alerts.yaml]
tests:
  - name: a pause is reported after 12 hours, across a change of leader, until it ends
    interval: 1m
    input_series:
      - {series: 'descheduler_operator_paused{job="operator",instance="first",pod="first"}', values: 1x300 stale}
      - {series: 'descheduler_operator_paused{job="operator",instance="next",pod="next"}', values: _x303 1x476 0x60}
    alert_rule_test:
      - {alertname: DeschedulerPauseForgotten, eval_time: 11h59m}
      - alertname: DeschedulerPauseForgotten
        eval_time: 12h1m
        exp_alerts:
          - exp_labels: {job: operator, severity: warning}
            exp_annotations:
              summary: Every policy has been paused for 12 hours.
              runbook: >-
                A policy's Paused condition says who paused, and since when. Ask them, then run
                `descheduler-operator resume`.
      - {alertname: DeschedulerPauseForgotten, eval_time: 13h10m}
  - name: two shorter pauses do not add up
    interval: 1m
    input_series:
      - {series: 'descheduler_operator_paused{job="operator",instance="first"}', values: 1x420 0x30 1x420}
    alert_rule_test:
      - {alertname: DeschedulerPauseForgotten, eval_time: 14h}
