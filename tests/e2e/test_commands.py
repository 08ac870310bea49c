"""The commands that talk to a cluster."""

import json
import os
import time

from descheduler_operator.cluster import names, snapshot_file
from descheduler_operator.sandbox.objects import deployment, node, policy
from tests.support.cluster import nodes, outcomes
from tests.support.command import run_afresh, run_command
from tests.support.shapes import TAINTS, low, taint

MEASURED = policy(
    low(metricsUtilization={"source": "KubernetesMetrics"}), metricsProviders=[{"source": "KubernetesMetrics"}]
)


def test_plan_only_reads_and_a_snapshot_replays_it_without_secrets(cluster, proxy, tmp_path):
    private = {"env": [{"name": "PASSWORD", "value": "hunter2"}], "args": ["--key=hunter2"], "command": ["hunter2"]}
    web = deployment("web", 4, container=private, annotations={"note": "hunter2"})
    web["metadata"]["annotations"] = {"note": "hunter2"}
    cluster.lay_out([*nodes("a", "b"), web], {"web": {"a": 4}})
    cluster.measure({"web": 700})
    file, snapshot = tmp_path / "policy.json", tmp_path / "snapshot.json"
    file.write_text(json.dumps(MEASURED))
    kubeconfig = cluster.plane.write_kubeconfig("reader", {"token": cluster.token()}, server=proxy.url)
    live = run_afresh("plan", "-f", file, "-o", "json", environment=os.environ | {"KUBECONFIG": str(kubeconfig)})
    assert [eviction["expectedNodes"] for eviction in json.loads(live.stdout)["evictions"]] == [["b"]]
    assert {line.split()[0] for line in proxy.requests} == {"GET"}

    snapshot.write_text(cluster.command("snapshot").stdout)
    assert "hunter2" not in snapshot.read_text()
    assert run_command("plan", "-f", file, "--snapshot", snapshot, "-o", "json").stdout == live.stdout

    file.write_text(json.dumps(policy(low(1, 8))))
    for form in ("json", "yaml"):
        snapshot.write_text(cluster.kubectl("get", "nodes,pods", "-A", "-o", form))
        replayed = json.loads(run_command("plan", "-f", file, "--snapshot", snapshot, "-o", "json").stdout)
        assert len(replayed["evictions"]) == 1
        assert "a workload's size is taken to be its number of pods" in replayed["notes"][0]


def test_explain_works_from_a_policy_in_the_cluster(cluster):
    others = [node("roomy", "8"), node("tiny", "100m"), node("reserved", taints=[taint()])]
    cluster.lay_out([node("a"), *others, deployment("web", 4, cpu="700m")], {"web": {"a": 4}})
    cluster.apply(low(), "balance")
    text = " ".join(
        cluster.command("explain", "pod", cluster.pods_of("web")[0].key, "--policy", "balance").stdout.split()
    )
    for words in (
        "evicted by LowNodeUtilization",
        "taint: reserved",
        "no room: tiny",
        "roomy: ",
        "a (its own): ",
        "NodeResourcesFit",
    ):
        assert words in text
    text = " ".join(cluster.command("explain", "node", "a").stdout.split())
    assert "Overutilized, judged by what is requested" in text and "cpu 70% -> 52.5%" in text
    missing = cluster.command("explain", "node", "romy")
    assert (missing.returncode, missing.stderr) == (2, "error: there is no node romy; the nearest is roomy\n")


def test_pause_stops_every_policy_until_resume_or_its_time_is_up(cluster):
    operator = cluster.begin([*nodes("a", "b"), deployment("web", 7)], {"web": {"a": 7}}, ["a"])
    cluster.kubelets.start_seconds = lambda _: 2
    cluster.apply(TAINTS)
    cluster.until(lambda status: status["totals"]["evicted"])
    told = cluster.command("pause").stdout
    assert f"Paused the operator in {names.PRODUCT} until `resume`, by admin" in told and "has acknowledged" in told
    assert "by admin since 20" in cluster.condition("Paused", seconds=5)["message"]
    assert operator.records("Operator started")[0]["cluster"].startswith("context sandbox at https://127.0.0.1:")
    evicted = cluster.until(lambda status: not outcomes(status)["InProgress"])["totals"]["evicted"]
    time.sleep(3)
    assert (cluster.gone(), cluster.status()["mode"], operator.metric("descheduler_operator_paused")) == (
        evicted,
        "Paused",
        1,
    )
    cluster.command("resume")
    cluster.until(lambda status: status["totals"]["evicted"] > evicted)
    cluster.command("pause", "--for", "8s")
    assert "paused until 20" in cluster.condition("Paused")["message"]
    cluster.condition("Paused", False, seconds=20)


def test_a_snapshot_records_the_servers_version_and_kubectls_own_dumps_are_read(cluster, tmp_path):
    cluster.lay_out([*nodes("a", "b"), deployment("web", 2)], {"web": {"a": 2}})
    minor = int(cluster.client.call("GET", "/version")["minor"])
    assert json.loads(cluster.command("snapshot").stdout)[names.GROUP]["minor"] == minor
    for form in ("json", "yaml"):
        appended = "".join(cluster.kubectl("get", kinds, "-A", "-o", form) for kinds in ("nodes", "jobs", "pods,rs"))
        records = snapshot_file.load(appended.encode(), form)[0].records
        assert {kind: len(found) for kind, found in records.items()} == {"Node": 2, "Pod": 2, "ReplicaSet": 1}

        folder, dump = tmp_path / form, ("cluster-info", "dump", "--namespaces=default", "-o", form)
        cluster.kubectl(*dump, f"--output-directory={folder}")
        (file := tmp_path / f"{form}.txt").write_text(cluster.kubectl(*dump))
        assert "==== END logs" in file.read_text()
        for saved in (folder, file):
            done = cluster.command("simulate", "--lose", "a", "--snapshot", saved, "-o", "json")
            assert (json.loads(done.stdout)["loss"]["down"], done.stderr) == (["default/Deployment/web"], "")
    cluster.apply(TAINTS)
    assert "policies are read from context sandbox at https://" in cluster.command("plan", "--snapshot", file).stderr
