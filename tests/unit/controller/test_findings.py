"""The findings in status, and in the gauge."""

from descheduler_operator.controller.report import CycleReport
from descheduler_operator.engine import news
from tests.support.shapes import TAINTS
from tests.support.world import NOW, World

MONITOR = {"dryRun": True, "profiles": [{"name": "auto", "objectives": ["Availability"]}]}


def report_on(world, plugins, **spec):
    plan = world.plan(plugins, **spec)
    return CycleReport.of(
        news.Planned(policy="default", plan=plan, trigger="Interval", started=NOW, seconds=0, dry_run=True)
    )


def test_the_series_are_bounded_and_add_up_to_the_counts_in_status():
    world = World("a", "b").run("big", {"a": 1}, cpu="3600m").run("api", {"a": 2}, cpu="0", memory="0", namespace="z")
    for namespace in [*(f"team-{number}" for number in range(150)), "z"]:
        world.run("web", {"a": 2}, cpu="0", memory="0", namespace=namespace)
    report = report_on(world, {}, **MONITOR)
    assert {finding.kind: finding.count for finding in report.findings} == {"AllOnOneNode": 152, "HotByRequests": 1}
    series = report.findings_by_namespace
    on_one_node = {namespace: cases for (kind, namespace), cases in series.items() if kind == "AllOnOneNode"}
    assert (len(on_one_node), sum(on_one_node.values()), on_one_node["z"]) == (101, 152, 2)
    assert (series["HotByRequests", ""], series["FailedPods", ""]) == (1, 0)


def test_a_policy_without_objectives_reports_none():
    report = report_on(World("a", "b").run("web", {"a": 2}), TAINTS)
    assert not report.findings and not report.findings_by_namespace
