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
  - name: churn is reported while it lasts, and a spent budget is not
    interval: 1m
    input_series:
      - {series: 'descheduler_operator_policy_condition{policy="typo",condition="Churning"}', values: 0x1 1x60 0x10}
      - {series: 'descheduler_operator_policy_condition{policy="capped",condition="Churning"}', values: 0x73}
      - {series: 'descheduler_operator_spared_pods{policy="capped",reason="BudgetSpent"}', values: 20x73}
    alert_rule_test:
      - {alertname: DeschedulerPolicyChurning, eval_time: 1m}
      - alertname: DeschedulerPolicyChurning
        eval_time: 5m
        exp_alerts:
          - exp_labels: {policy: typo, condition: Churning, severity: warning}
            exp_annotations:
              summary: The policy typo evicts the same workloads again and again.
              runbook: >-
                The Churning condition names them. Check the policy's thresholds and lifetimes, and set spec.budgets.
                `descheduler-operator pause` stops everything meanwhile.
      - {alertname: DeschedulerPolicyChurning, eval_time: 65m}
  - name: a burst is unusual for a quiet or a new policy, and not for a nightly one, a steady one or a clean-up
    interval: 5m
    input_series:
      - {series: 'descheduler_operator_outcomes_total{policy="quiet",outcome="Moved"}', values: 0+1x360 400+40x12}
      - {series: 'descheduler_operator_outcomes_total{policy="new",outcome="Restarted"}', values: _x360 0+40x12}
      - series: 'descheduler_operator_outcomes_total{policy="nightly",outcome="Restarted"}'
        values: 0x71 0+40x12 480x274 480+40x12
      - {series: 'descheduler_operator_outcomes_total{policy="steady",outcome="Moved"}', values: 0+40x373}
      - {series: 'descheduler_operator_outcomes_total{policy="small",outcome="Moved"}', values: 0x360 0+2x12}
      - {series: 'descheduler_operator_outcomes_total{policy="clean-up",outcome="Removed"}', values: 0x360 0+400x12}
    alert_rule_test:
      - {alertname: DeschedulerEvictionRateUnusual, eval_time: 29h}
      - alertname: DeschedulerEvictionRateUnusual
        eval_time: 30h45m
        exp_alerts:
          - exp_labels: {policy: quiet, severity: warning}
            exp_annotations:
              summary: The policy quiet is evicting far more than in any hour of the last week.
              runbook: >-
                Run `kubectl get evictionrecords -A -l descheduler-operator.io/policy=quiet` to see why.
                If that was not meant, run `descheduler-operator pause`, and set spec.budgets.
          - exp_labels: {policy: new, severity: warning}
            exp_annotations:
              summary: The policy new is evicting far more than in any hour of the last week.
              runbook: >-
                Run `kubectl get evictionrecords -A -l descheduler-operator.io/policy=new` to see why.
                If that was not meant, run `descheduler-operator pause`, and set spec.budgets.
  - name: a service that stays on one node is reported once, across policies and leaders, and a passing one is not
    interval: 1m
    input_series:
      - series: 'descheduler_operator_findings{instance="first",policy="a",kind="AllOnOneNode",namespace="shop"}'
        values: 1x30 stale
      - series: 'descheduler_operator_findings{instance="next",policy="a",kind="AllOnOneNode",namespace="shop"}'
        values: _x33 1x46 stale
      - series: 'descheduler_operator_findings{instance="next",policy="b",kind="AllOnOneNode",namespace="shop"}'
        values: _x33 1x46 stale
      - {series: 'descheduler_operator_findings{policy="a",kind="AllOnOneNode",namespace="cured"}', values: 2x40 stale}
      - {series: 'descheduler_operator_findings{policy="a",kind="AllOnOneNode"}', values: 0x90}
      - {series: 'descheduler_operator_findings{policy="a",kind="FailedPods",namespace="news"}', values: 9x90}
    alert_rule_test:
      - {alertname: DeschedulerServiceOnOneNode, eval_time: 59m}
      - alertname: DeschedulerServiceOnOneNode
        eval_time: 61m
        exp_alerts:
          - exp_labels: {kind: AllOnOneNode, namespace: shop, severity: warning}
            exp_annotations:
              summary: A service in shop has had every replica on one node for an hour.
              runbook: "`kubectl deschedule advise --namespace shop` names it, and says what holds it there."
      - {alertname: DeschedulerServiceOnOneNode, eval_time: 90m}
  - name: so is one that stays in one zone, even in a namespace past the limit on series
    interval: 1m
    input_series:
      - {series: 'descheduler_operator_findings{policy="a",kind="AllInOneZone"}', values: 3x400 0x20}
    alert_rule_test:
      - {alertname: DeschedulerServiceInOneZone, eval_time: 5h59m}
      - alertname: DeschedulerServiceInOneZone
        eval_time: 6h1m
        exp_alerts:
          - exp_labels: {kind: AllInOneZone, severity: info}
            exp_annotations:
              summary: A service in some namespace has had every replica in one zone for 6 hours.
              runbook: "`kubectl deschedule advise` names it, and says what holds it there."
      - {alertname: DeschedulerServiceInOneZone, eval_time: 7h}
  - name: a detached pod is reported once it has been overdue for 5 minutes, until it is put right
    interval: 1m
    input_series:
      - {series: 'descheduler_operator_overdue_detached_pods{instance="first"}', values: 1x2 0x6 2x9 0x5}
    alert_rule_test:
      - {alertname: DeschedulerPodLeftDetached, eval_time: 14m}
      - alertname: DeschedulerPodLeftDetached
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A pod that a surge detached is overdue, and no rollout or scale-down will replace it.
              runbook: >-
                `kubectl get pods -A -l descheduler-operator.io/detached` lists them. Check that deploy/surge is
                applied, or run `descheduler-operator cleanup`.
      - {alertname: DeschedulerPodLeftDetached, eval_time: 22m}
