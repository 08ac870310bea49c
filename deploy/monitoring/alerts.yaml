groups:
  - name: descheduler-operator
    rules:
      - alert: DeschedulerPolicyStalled
        expr: descheduler_operator_policy_condition{condition="Stalled"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is invalid and evicts nothing.
          runbook: Run `kubectl describe deschedulerpolicy {{ $labels.policy }}`. Correct the field that Stalled names.
      - alert: DeschedulerPolicyDegraded
        expr: descheduler_operator_policy_condition{condition="Degraded"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} lacks an input or a right.
          runbook: Read the Degraded condition. Restore the readings, or grant the right, that it names.
      - alert: DeschedulerHalted
        # The halt lasts until a trial move succeeds, so it is news only while it holds pods back.
        expr: >-
          descheduler_operator_policy_condition{condition="Halted"} == 1
          and on (policy) descheduler_operator_spared_pods{reason="Halted"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Replacements did not start in several workloads. The cluster may be unable to start pods.
          runbook: >-
            Describe the pods that status.recentEvictions names. Check the image registry, quotas and admission
            webhooks. One good trial move lifts the halt.
      - alert: DeschedulerNoRecentCycle
        expr: >-
          (time() - descheduler_operator_next_cycle_timestamp_seconds > 900
          unless on () descheduler_operator_moves_in_flight > 0)
          or absent(descheduler_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A cycle is overdue, or no replica leads.
          runbook: Check that the operator's pods run, and read the reason that /readyz gives.
      - alert: DeschedulerEvictionsWasted
        expr: sum by (policy) (increase(descheduler_operator_outcomes_total{outcome=~"Returned|Pending|Failed"}[1h])) > 2
        labels: {severity: warning}
        annotations:
          summary: Several evictions of {{ $labels.policy }} achieved nothing in the last hour.
          runbook: >-
            Read status.recentEvictions. For Returned, check spec.schedulers. For Pending and Failed, describe the
            replacement. `descheduler-operator pause` stops everything meanwhile.
      - alert: DeschedulerForecastMisses
        expr: >-
          sum by (policy) (increase(descheduler_operator_forecasts_total{result="miss"}[6h])) > 2
          and sum by (policy) (increase(descheduler_operator_forecasts_total{result="miss"}[6h]))
          > 0.1 * sum by (policy) (increase(descheduler_operator_forecasts_total[6h]))
        labels: {severity: info}
        annotations:
          summary: The scheduler often places replacements of {{ $labels.policy }} against the forecast.
          runbook: >-
            If the scheduler packs nodes, say so in spec.schedulers. Otherwise compare `descheduler-operator explain
            pod` with where the pod went.
      - alert: DeschedulerPauseForgotten
        # Only the leader has the gauge, so this looks across replicas and over a restart.
        expr: max without (instance, pod) (max_over_time(descheduler_operator_paused[5m])) == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: Every policy has been paused for 12 hours.
          runbook: >-
            A policy's Paused condition says who paused, and since when. Ask them, then run
            `descheduler-operator resume`.
      - alert: DeschedulerPolicyChurning
        expr: descheduler_operator_policy_condition{condition="Churning"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} evicts the same workloads again and again.
          runbook: >-
            The Churning condition names them. Check the policy's thresholds and lifetimes, and set spec.budgets.
            `descheduler-operator pause` stops everything meanwhile.
      - alert: DeschedulerEvictionRateUnusual
        # Against the busiest hour and not the mean, so that a nightly or weekly restart is usual.
        expr: >-
          sum by (policy) (increase(descheduler_operator_outcomes_total{outcome!="Removed"}[1h])) > 50
          unless sum by (policy) (increase(descheduler_operator_outcomes_total{outcome!="Removed"}[1h]))
          <= 3 * max_over_time(
          sum by (policy) (increase(descheduler_operator_outcomes_total{outcome!="Removed"}[1h]))[8d:30m] offset 2h)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is evicting far more than in any hour of the last week.
          runbook: >-
            Run `kubectl get evictionrecords -A -l descheduler-operator.io/policy={{ $labels.policy }}` to see why.
            If that was not meant, run `descheduler-operator pause`, and set spec.budgets.
      - alert: DeschedulerServiceOnOneNode
        # Every policy with objectives reports the same findings, and only the leader has them.
        expr: >-
          max without (policy, instance, pod)
          (max_over_time(descheduler_operator_findings{kind="AllOnOneNode"}[5m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A service in {{ or $labels.namespace "some namespace" }} has had every replica on one node for an hour.
          runbook: >-
            `kubectl deschedule advise{{ with $labels.namespace }} --namespace {{ . }}{{ end }}` names it, and says what
            holds it there.
      - alert: DeschedulerServiceInOneZone
        expr: >-
          max without (policy, instance, pod)
          (max_over_time(descheduler_operator_findings{kind="AllInOneZone"}[5m])) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: A service in {{ or $labels.namespace "some namespace" }} has had every replica in one zone for 6 hours.
          runbook: >-
            `kubectl deschedule advise{{ with $labels.namespace }} --namespace {{ . }}{{ end }}` names it, and says what
            holds it there.
      - alert: DeschedulerPodLeftDetached
        expr: max without (instance, pod) (descheduler_operator_overdue_detached_pods) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod that a surge detached is overdue, and no rollout or scale-down will replace it.
          runbook: >-
            `kubectl get pods -A -l descheduler-operator.io/detached` lists them. Check that deploy/surge is applied,
            or run `descheduler-operator cleanup`.
