"""The HTML report, and the order in which `plan` tells things."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from descheduler_operator.cli import rendering
from descheduler_operator.cli.report import page
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.spec import Spec
from descheduler_operator.sandbox.objects import node, policy
from descheduler_operator.simulation.advice import adviser, progress
from descheduler_operator.simulation.advice.policy import AdvisedPolicy
from descheduler_operator.simulation.loss import lose
from descheduler_operator.simulation.run import simulate
from tests.support.command import run_command
from tests.support.shapes import TAINTS, low, taint
from tests.support.world import NOW, World, retiring

MARKUP = '"><img src=x><script>document.title="ran"</script>{{7*7}}'
# Runs beside the page, which has no script of its own, and writes down what the browser made of it.
OBSERVER = """<!doctype html><iframe src="report.html" style="width: 380px; border: 0"></iframe><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = encodeURIComponent(JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    active: all("script, img, link, iframe, object, [src], [href]").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tiles: all(".tiles i").filter(tile => tile.offsetWidth && tile.offsetHeight).length,
    shades: new Set(all(".legend i").map(key => frames[0].getComputedStyle(key).background)).size,
  }));
}</script>"""


def crowded(name="a"):
    return World(node(name, zone=name, taints=[taint()]), "b", "c").run(name, {name: 4}).run("db", {name: 1})


def advice_on(world):
    return adviser.advise(world.snapshot(), [], History(), NOW)


def headings(html):
    return re.findall("<h[12]>(.*?)</h[12]>", html)


def test_the_report_leads_with_the_result():
    first, *rest = headings(page.of_advice(advice_on(crowded())))
    assert first == "Found 1 workload with every replica on one node, and 5 pods under an untolerated taint."
    assert rest == [
        "Nodes, before and after",
        "Progress against evictions",
        "Findings, the most important first",
        "Disruption for each namespace",
        "What stays stuck, and why",
        "The policy",
    ]


def test_progress_is_counted_after_each_stretch_of_evictions():
    assert progress.curves(advice_on(crowded()).trial)["TaintNotTolerated"] == [(0, 5), (1, 4), (2, 3), (3, 2), (4, 1)]


def test_a_lost_node_is_not_drawn_as_an_idle_one():
    lost = node("a")
    lost["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    html = page.of_advice(advice_on(World(lost, "b", "c").run("web", {"b": 1})))
    assert re.findall(r'<i class="(lost|empty)" title="(\w)', html) == [("lost", "a"), ("empty", "c")]


def test_simulate_writes_a_report_too(tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps(policy(TAINTS)))
    flags = "-f", tmp_path / "policy.json", "--snapshot=-", "--html", tmp_path / "report.html", "-o", "json"
    told = json.loads(run_command("simulate", *flags, stdin=crowded().as_file()).stdout)
    html = (tmp_path / "report.html").read_text()
    assert headings(html)[0] == told["summary"] and "RemovePodsViolatingNodeTaints" in html


def test_the_report_of_a_loss_leads_with_what_is_lost():
    loss = lose(World("a", "b").run("web", {"a": 2}).snapshot(), ["a"], NOW, lambda _: False)
    html = page.of_simulation(simulate(loss.after, [("none", Spec())], History(), loss.now), [], loss.now, loss)
    assert headings(html)[:2] == [loss.summary, "What is lost"] and "The policy" not in headings(html)
    assert "Down until a replacement is Ready: default/ReplicaSet/web." in html


def test_a_report_that_is_sent_on_holds_no_header_of_the_policy():
    server = {"url": "https://metrics.example.test", "headers": {"X-Api-Key": "hush"}}
    policies = [
        ("mine", read_resource(policy(TAINTS, metricsProviders=[{"source": "Prometheus", "prometheus": server}])))
    ]
    html = page.of_simulation(simulate(crowded().snapshot(), policies, History(), NOW), policies, NOW)
    assert "metrics.example.test" in html and "hush" not in html


@pytest.mark.skipif(not shutil.which("chromium"), reason="NO BROWSER TEST RAN: chromium is not on PATH")
def test_in_a_browser_names_stay_text_and_the_page_fits_a_phone(tmp_path):
    (tmp_path / "report.html").write_text(page.of_advice(advice_on(crowded(MARKUP))), encoding="utf-8")
    (tmp_path / "observer.html").write_text(OBSERVER)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" if os.geteuid() == 0 else ""
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "observer.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(unquote(re.search("<body>(.*?)</body>", dom, re.DOTALL)[1]))
    assert MARKUP in seen.pop("text")
    assert seen == {"title": "Advice · descheduler-operator", "active": 0, "overflow": 0, "tiles": 6, "shades": 6}


def test_plan_leads_with_its_conclusion_and_leaves_daemon_sets_to_the_json(capsys):
    world = World("a", "b").run("web", {"a": 6}, cpu="500m").run("agent", {"a": 1}, kind="DaemonSet")
    plan = world.plan(low())
    rendering.show(plan)
    shown = capsys.readouterr().out
    assert shown.startswith(plan.summary) and "agent" not in shown and "Add DaemonSetPods" not in shown
    assert "agent-0" in [spared["pod"] for spared in rendering.as_json(plan)["spared"]]


def test_a_plan_of_objectives_does_not_speak_of_strategies(capsys):
    healthy = World("a", "b").run("web", {"a": 1, "b": 1}).snapshot()
    rendering.show(cycle.plan(healthy, AdvisedPolicy().spec, History(), NOW))
    shown = capsys.readouterr().out
    assert shown.startswith("Nothing to evict: no objective found a move.") and "strateg" not in shown.lower()


def test_plan_shows_no_loads_where_no_strategy_judges_them(capsys):
    rendering.show(World(retiring("a"), "b").run("web", {"a": 2}).plan(TAINTS))
    assert "requested" not in capsys.readouterr().out
