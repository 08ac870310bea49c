"""The dashboard and the alert rules, on a real Prometheus."""

import json
import re
import time
from urllib.parse import quote

import pytest
import yaml

from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.objects import deployment
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.servers import Response, serve
from tests.support.cluster import nodes
from tests.support.paths import CASES, ROOT
from tests.support.prometheus import start_prometheus
from tests.support.promtool import promtool
from tests.support.shapes import high, low

ALERTS = ROOT / "deploy/monitoring/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())
TIMED_CASES = CASES / "alerts.yaml"
TIMED = {
    check["alertname"] for case in yaml.safe_load(TIMED_CASES.read_text())["tests"] for check in case["alert_rule_test"]
}


def query(port, promql):
    status, text = get_text(port, f"/api/v1/query?query={quote(promql)}")
    assert status == 200, text
    return json.loads(text)["data"]["result"]


def alerts(port):
    return {(series["metric"]["alertname"], series["metric"].get("policy")) for series in query(port, "ALERTS")}


def test_every_query_of_the_dashboard_finds_the_operators_series(cluster):
    operator = cluster.begin(
        [*nodes("a", "b"), deployment("web", 4, cpu="700m"), deployment("solo", 1), deployment("huge", 1, cpu="99")],
        {"web": {"a": 4}, "solo": {"a": 1}},
    )
    port = start_prometheus(cluster.plane, [{"targets": [f"127.0.0.1:{operator.port}"]}], [ALERTS])
    cluster.apply(low(20, 30))
    cluster.apply(low(), "broken", nodeSelector="a b")
    cluster.apply(high(), "priced", dryRun=True, costs={"perHour": {"cpu": 0.03}})
    cluster.apply({}, "monitor", dryRun=True, profiles=[{"name": "auto", "objectives": ["Availability"]}])
    cluster.settle()
    assert [(f["kind"], f["count"]) for f in cluster.status("monitor")["findings"]] == [("PendingBeyondHelp", 1)]
    for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
        promql = target["expr"].replace("$policy", ".*").replace("$__rate_interval", "5m")
        wait_for(lambda promql=promql: query(port, promql), promql, 20)
    for name in set(re.findall(r"descheduler_\w+", ALERTS.read_text())):
        assert query(port, name), name
    wait_for(lambda: alerts(port) == {("DeschedulerPolicyStalled", "broken")}, "only the true alert")
    operator.process.kill()
    wait_for(lambda: ("DeschedulerNoRecentCycle", None) in alerts(port), "the alert for a missing leader")


def test_each_alert_goes_off_for_the_sick_policy_and_not_the_well_one(cluster):
    started = time.time()

    def scrape(_):
        ticks, lines = int(time.time() - started), ["leader 1", "moves_in_flight 0"]
        for name, sick in (("sick", 1), ("well", 0)):
            lines += [
                f'policy_condition{{policy="{name}",condition="{c}"}} {sick}' for c in ("Stalled", "Degraded", "Halted")
            ]
            lines += [
                f'spared_pods{{policy="{name}",reason="Halted"}} 4',
                f'next_cycle_timestamp_seconds{{policy="{name}"}} {started - 1000 * sick}',
                f'outcomes_total{{policy="{name}",outcome="{"Returned" if sick else "Moved"}"}} {ticks}',
                f'forecasts_total{{policy="{name}",result="miss"}} {ticks}',
                f'forecasts_total{{policy="{name}",result="hit"}} {ticks if sick else 50 * ticks}',
            ]
        return Response("".join(f"descheduler_operator_{line}\n" for line in lines))

    port = start_prometheus(
        cluster.plane, [{"targets": [f"127.0.0.1:{cluster.stack.enter_context(serve(scrape))}"]}], [ALERTS]
    )
    expected = {(rule["alert"], "sick") for rule in RULES if rule["alert"] not in TIMED}
    wait_for(lambda: alerts(port) == expected, "every alert")
    assert len(expected) >= 6 and all(rule["annotations"]["runbook"] for rule in RULES)


def test_the_alerts_that_take_hours_pass_promtools_tests():
    promtool("test", "rules", TIMED_CASES)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("_x70 3 3 3", 3),  # increase() alone gives 0
        ("_x70 1 2 4", 4),
        ("_x70 2 stale", 2),  # its node has gone
        ("5x72", 0),
        ("5x50 _x19 5 5", 0),  # the scrapes failed for a while
        ("0+1x72", 5),
    ],
)
def test_the_dashboard_counts_the_first_evictions_of_a_new_series_once(tmp_path, values, expected):
    promql = DASHBOARD["panels"][0]["targets"][0]["expr"].replace("$policy", ".*").replace("$__rate_interval", "5m")
    series = 'descheduler_pods_evicted_total{policy="p",result="success",strategy="S",node="a"}'
    result = {"expr": promql, "eval_time": "72m", "exp_samples": [{"labels": '{strategy="S"}', "value": expected}]}
    case = {"interval": "1m", "input_series": [{"series": series, "values": values}], "promql_expr_test": [result]}
    (file := tmp_path / "case.yaml").write_text(yaml.safe_dump({"tests": [case]}))
    promtool("test", "rules", file)
