"""After each fault: no pod was evicted twice or past a limit, and the operator recovered with no help."""

import asyncio
import json
import math
import re
import signal
import sys
import time

from descheduler_operator.cluster import names
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.stores import Store
from descheduler_operator.controller import ledger
from descheduler_operator.kube import informers, listing
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.kube.changes import Changes
from descheduler_operator.sandbox.objects import deployment, node
from descheduler_operator.sandbox.processes import wait_for
from tests.support import etcd, shapes
from tests.support.cluster import EVICTED, OURS, nodes, outcomes
from tests.support.paths import CASES, ROOT
from tests.support.proxy import EVICTION
from tests.support.shapes import STEERING, TAINTS, budget, low, taint

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{names.PRODUCT}/leases/{names.PRODUCT}"
ROLE = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{names.PRODUCT}"
APPS = ("first", "second", "third", "fourth")


def four_to_move(cluster, *extra, tainted=("a",)):
    workloads = [deployment(app, 2, kind=("Deployment", "StatefulSet")[n % 2]) for n, app in enumerate(APPS)]
    cluster.lay_out([*nodes("a", "b"), *workloads, *extra], {app: {"a": 1, "b": 1} for app in APPS}, tainted)


def assert_recovered(cluster, moves=4):
    status = cluster.until(lambda status: outcomes(status) == {"Moved": moves}, seconds=90)
    assert status["totals"] == {"evicted": moves, "outcomes": {"Moved": moves}}
    assert cluster.gone() == len({eviction["pod"] for eviction in status["recentEvictions"]}) == moves
    wait_for(lambda: not cluster.taints(), "our taints to go", 10)
    assert cluster.condition("Ready")


def test_a_kill_in_the_middle_of_a_cycle_passes_no_limit(cluster, proxy):
    four_to_move(cluster)
    proxy.inject(EVICTION, times=1)
    unanswered = proxy.inject(EVICTION, times=1, delay=30)
    operator = cluster.start_operator(server=proxy.url)
    cluster.apply(TAINTS, interval="1h", maxNoOfPodsToEvictTotal=3)
    wait_for(lambda: unanswered.hits and cluster.gone() == 2, "the second eviction")
    operator.process.kill()
    cluster.start_operator(server=proxy.url)
    assert_recovered(cluster, 3)
    time.sleep(2)
    assert len(proxy.seen(EVICTION)) == cluster.gone() == 3


def leading(operator):
    return operator.metric("descheduler_operator_leader") == 1


def pair(cluster, proxy):
    leader = cluster.start_operator("--leader-elect", server=proxy.url).ready()
    wait_for(lambda: leading(leader), "a leader")
    return leader, cluster.start_operator("--leader-elect").ready()


def test_a_frozen_leader_is_replaced_and_evicts_nothing_when_it_wakes(cluster, proxy):
    four_to_move(cluster)
    leader, standby = pair(cluster, proxy)
    cluster.kubelets.start_seconds = lambda _: math.inf
    cluster.apply(TAINTS, interval="1h", maxNoOfPodsToEvictTotal=3, safeguards={"maxInFlight": 1})
    cluster.until(lambda status: status["totals"]["evicted"] == 1)
    assert (
        not standby.records("Cycle planned") and standby.metric("descheduler_operator_cached_objects", kind="Node") == 2
    )
    leader.process.popen.send_signal(signal.SIGSTOP)
    wait_for(lambda: leading(standby), "the takeover", 20)
    cluster.kubelets.reset()
    leader.process.popen.send_signal(signal.SIGCONT)
    assert_recovered(cluster, 3)
    assert len(proxy.seen(EVICTION)) == 1 and not leading(leader.ready())


def test_a_leader_that_cannot_renew_stops_before_its_lease_runs_out_and_sigterm_releases_it(cluster, proxy):
    first, second = pair(cluster, proxy)
    failing = proxy.inject("PUT .*/leases/", status=500)
    wait_for(lambda: not leading(first), "the leader to stop", 13)
    assert not leading(second)
    wait_for(lambda: leading(second), "the takeover", 10)

    failing.times = 0
    holder = cluster.client.call("GET", LEASE)["spec"]["holderIdentity"]
    assert second.stop() == 0
    assert cluster.client.call("GET", LEASE)["spec"]["holderIdentity"] != holder
    wait_for(lambda: leading(first), "the takeover", 5)


def test_the_api_server_restarts_in_the_middle_of_a_steered_move(cluster):
    cluster.grant("steering")
    operator = cluster.begin(
        [node("a"), node("b", taints=[taint("spot", "PreferNoSchedule")]), deployment("web", 5, cpu="600m")],
        {"web": {"a": 5}},
    )
    cluster.plane.stop("kube-scheduler")
    cluster.apply(low(), steering=STEERING)
    cluster.until(lambda status: status["totals"]["evicted"] == 1)
    assert list(cluster.taints()) == ["a"]
    cluster.plane.stop("kube-apiserver")
    wait_for(lambda: operator.get("/readyz")[0] == 503, "/readyz to fail", 10)
    assert operator.get("/healthz")[0] == 200
    cluster.plane.start_api_server()
    cluster.plane.start_controllers()  # or it would wait out its own back-off
    cluster.plane.start_scheduler()
    assert_recovered(cluster, 1)


def test_nothing_is_evicted_while_a_watch_is_silent_or_is_ended_at_once(cluster, proxy):
    four_to_move(cluster)
    operator = cluster.start_operator(server=proxy.url).ready()
    proxy.silenced = "GET /api/v1/pods"
    cluster.apply(TAINTS)
    assert "cannot watch pods" in cluster.condition("Ready", False)["message"]
    assert operator.get("/readyz")[0] == 503 and not proxy.seen(EVICTION)

    cut = proxy.inject(r"GET /api/v1/pods\?.*watch=", cut=True)
    cluster.until(lambda status: "ends each watch at once" in status["summary"])
    assert cluster.condition("Ready", False) and not proxy.seen(EVICTION)
    proxy.silenced, cut.times = None, 0
    assert_recovered(cluster)


def test_a_list_that_is_slower_than_compaction_is_finished_and_put_right(cluster, proxy, monkeypatch):
    for name in "abcdef":
        cluster.client.create(node(name))
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    monkeypatch.setattr(informers, "SLOW_LIST_SECONDS", 0)
    # The watch cache serves later pages itself, and looks for a compaction only every 15 seconds.
    slow = proxy.inject(r"GET /api/v1/nodes\?limit=2&continue", times=1, delay=20)
    kubeconfig = cluster.plane.write_kubeconfig("slow", {"token": cluster.token()}, server=proxy.url)

    def change_and_compact():
        wait_for(lambda: slow.hits, "the second page")
        cluster.client.call("DELETE", "/api/v1/nodes/a")
        cluster.client.create(node("aa"))
        revision = cluster.client.create(node("z"))["metadata"]["resourceVersion"]
        etcd.compact(cluster.plane, revision)

    async def listed():
        async with Api.connect(Target(str(kubeconfig))) as api:
            changes, store = Changes(), Store(KINDS["Node"])
            informing = asyncio.create_task(informers.Informer(api, store, changes).run())
            await asyncio.to_thread(change_and_compact)
            await changes.until(lambda: store.known, 50)
            informing.cancel()
            return sorted(store.records)

    assert asyncio.run(listed()) == ["aa", "b", "c", "d", "e", "f", "z"]
    pages = proxy.seen(r"GET /api/v1/nodes\?limit=2")
    assert sum("continue" not in page for page in pages) == 1
    assert len(pages) == 5  # two, one that had expired, and two at the newer version


def test_pods_and_policies_that_are_deleted_during_a_gap_are_forgotten(cluster, proxy):
    four_to_move(cluster, tainted=())
    operator = cluster.start_operator(server=proxy.url).ready()
    cluster.apply(TAINTS, "doomed", interval="1h")
    cluster.condition("Ready", name="doomed")
    proxy.silenced = "GET"
    cluster.kubectl("delete", "deschedulerpolicy/doomed", "deployment/first")
    wait_for(lambda: len(cluster.kubelets.pods) == 6, "its pods to go")
    for plural in ("pods", "deschedulerpolicies"):
        proxy.inject(rf"GET .*/{plural}\?.*watch=", times=1, expire=True)
    proxy.epoch += 1
    proxy.silenced = None
    wait_for(lambda: operator.metric("descheduler_operator_cached_objects", kind="Pod") == 6, "the cache")
    assert len(proxy.seen(r"GET /api/v1/pods\?limit")) == 2
    wait_for(lambda: "doomed" not in operator.get("/metrics")[1], "the policy to be forgotten")
    cluster.set_taints("a", taint())
    cluster.apply(TAINTS)
    assert outcomes(cluster.settle()) == {"Moved": 3}


def test_evictions_that_go_wrong_are_counted_once_and_their_series_end_with_their_node(cluster, proxy, thorough):
    four_to_move(cluster)
    busy = proxy.inject(EVICTION, times=1, status=429, headers={"Retry-After": "3"})
    proxy.inject(EVICTION, times=1, status=500)
    proxy.inject(EVICTION, times=1, lose_reply=True)
    if thorough:
        proxy.inject(EVICTION, times=1, delay=20)  # past the time-out
    operator = cluster.start_operator(server=proxy.url)
    cluster.apply(TAINTS)
    wait_for(lambda: busy.hits, "the first eviction")
    time.sleep(2)
    assert len(proxy.seen(EVICTION)) == 1
    assert_recovered(cluster)
    assert operator.metric(EVICTED, result="success", node="a") == 4
    assert all(fault.hits for fault in proxy.faults)
    assert len(proxy.seen(EVICTION)) == 4 + 2  # only the two that never arrived were sent again

    cluster.client.call("DELETE", "/api/v1/nodes/a")
    wait_for(lambda: 'node="a"' not in operator.get("/metrics")[1], "the series to end", 10)


def test_overload_on_every_kind_of_request_is_ridden_out(cluster, proxy):
    four_to_move(cluster)
    for pattern in ("GET /api/v1/pods", "GET /apis/descheduler", "PUT .*/configmaps", "PATCH .*/status"):
        proxy.inject(pattern, times=2, status=429, headers={"Retry-After": "1"})
        proxy.inject(pattern, times=2, status=500)
    proxy.inject("PUT .*/configmaps", times=1, lose_reply=True)
    cluster.start_operator(server=proxy.url)
    cluster.apply(TAINTS)
    assert_recovered(cluster)
    assert all(fault.hits for fault in proxy.faults)


def test_at_start_requests_are_rate_limited_and_an_unsupported_version_is_warned_of(cluster, proxy):
    proxy.rewrite = lambda data: re.sub(rb'inor": ?"\d+"', b'inor": "29+"', data)
    operator = cluster.start_operator("--qps=4", server=proxy.url)
    wait_for(lambda: proxy.requests, "the first request")
    started = time.monotonic()
    operator.ready()
    listed, burst = len(proxy.seen(r"GET .*\?limit=")), 2 * 4
    assert 2 * burst < listed <= burst + 4 * (time.monotonic() - started + 0.5)
    assert [record["found"] for record in operator.records("Unsupported Kubernetes version")] == ["1.29"]


_WITH_A_CLOCK_FROM_A_FILE = """
import pathlib, sys, time
true_time, offset = time.time, pathlib.Path(sys.argv.pop(1))
time.time = lambda: true_time() + float(offset.read_text() or 0)
from descheduler_operator.cli.main import main
main()
"""


def test_steps_of_the_wall_clock_fail_no_move_and_stop_no_cycle(cluster, tmp_path):
    four_to_move(cluster, tainted=())
    (offset := tmp_path / "offset").write_text("-7200")
    operator = cluster.start_operator(program=(sys.executable, "-c", _WITH_A_CLOCK_FROM_A_FILE, offset)).ready()
    cluster.kubelets.start_seconds = lambda _: math.inf
    cluster.apply(TAINTS, safeguards={"maxInFlight": 2})
    cluster.set_taints("a", taint())
    cluster.until(lambda status: outcomes(status) == {"InProgress": 2})
    offset.write_text("86400")
    cluster.kubelets.reset()
    assert_recovered(cluster)
    offset.write_text("0")
    cycles = len(operator.records("Cycle planned"))
    wait_for(lambda: len(operator.records("Cycle planned")) > cycles + 1, "more cycles", 20)
    assert abs(cluster.ledger().attempts[0].started - time.time()) < 300


def test_a_rotated_token_is_picked_up(cluster, tmp_path):
    four_to_move(cluster)
    (token_file := tmp_path / "token").write_text(cluster.token())
    operator = cluster.start_operator(user={"tokenFile": str(token_file)}).ready()
    cluster.kubectl("delete", "serviceaccount", names.PRODUCT, "--namespace", names.PRODUCT)  # voids its tokens
    cluster.kubectl("create", "serviceaccount", names.PRODUCT, "--namespace", names.PRODUCT)
    wait_for(lambda: "Unauthorized" in operator.get("/readyz")[1], "the old token to be refused")
    token_file.write_text(cluster.token())
    cluster.apply(TAINTS)
    assert_recovered(cluster)


def test_a_right_that_is_taken_away_is_named(cluster):
    four_to_move(cluster, tainted=())
    cluster.start_operator().ready()
    rules = cluster.client.call("GET", ROLE)["rules"]

    def without(*resources):
        cluster.client.patch(ROLE, {"rules": [rule for rule in rules if set(resources).isdisjoint(rule["resources"])]})

    def is_named(words):
        return lambda status: any(c["type"] == "Degraded" and words in c["message"] for c in status["conditions"])

    try:
        without("pods/eviction")
        cluster.set_taints("a", taint())
        cluster.apply(TAINTS)
        cluster.until(is_named('cannot create resource "pods/eviction"'))
        without("pods/eviction", "poddisruptionbudgets")
        cluster.until(is_named('cannot watch resource "poddisruptionbudgets"'))
        without("poddisruptionbudgets")
        time.sleep(2)
        assert cluster.gone() == 0
    finally:
        without()
    assert_recovered(cluster)
    assert cluster.condition("Degraded", False)


def test_with_the_last_releases_rights_it_works_and_says_what_it_cannot_see(cluster):
    four_to_move(cluster)
    cluster.kubectl("apply", "-f", CASES / "released/rbac.yaml")
    cluster.stack.callback(cluster.kubectl, "apply", "-f", ROOT / "deploy/rbac.yaml")
    cluster.start_operator()
    cluster.apply(TAINTS)
    assert_recovered(cluster)
    (note,) = cluster.status()["lastCycle"]["notes"]
    assert all(word in note for word in ("resourcequotas", "resourceclaims", "networkpolicies", "autoscaler-status"))
    assert "nodepools" not in note and note.endswith(").")  # RBAC also refuses the kinds that this cluster lacks
    assert cluster.condition("Degraded", False)


def test_a_crd_that_is_missing_at_start_is_waited_for_and_kopf_starts_again_after_it_gives_up(cluster, proxy):
    four_to_move(cluster)
    proxy.inject(r"GET .*/deschedulerpolicies\?.*watch=", times=1, status=404)
    try:
        cluster.kubectl("delete", "crd", f"{names.PLURAL}.{names.GROUP}")
        operator = cluster.start_operator(server=proxy.url)
        wait_for(lambda: "is not installed" in operator.get("/readyz")[1], "/readyz to say so")
    finally:
        cluster.kubectl("apply", "--server-side", "--force-conflicts", "-k", ROOT / "crds")
        cluster.kubectl("wait", "--for=condition=Established", f"crd/{names.PLURAL}.{names.GROUP}")
    wait_for(lambda: operator.records("The policy watch stopped, and starts again"), "Kopf to give up")
    cluster.apply(TAINTS)
    assert_recovered(cluster)
    assert operator.get("/readyz")[0] == 200 and operator.stop() == 0


def test_a_port_that_is_taken_ends_the_process_with_a_message(cluster):
    done = cluster.command("run", f"--listen=127.0.0.1:{cluster.plane.port}")
    assert done.returncode == 1 and "address already in use" in done.stderr


def test_objects_that_we_cannot_read_are_reported_and_the_rest_go_on(cluster, proxy):
    four_to_move(cluster)
    odd = [
        deployment("huge", 2, memory="7Mi"),
        deployment("typed", 2, terminationGracePeriodSeconds=41),
        budget("none", minAvailable=1),
    ]
    odd[2]["metadata"]["namespace"] = "kube-public"
    odd[2]["spec"]["selector"] = {"matchExpressions": [{"key": "tier", "operator": "Exists"}]}
    cluster.lay_out(odd, {"huge": {"a": 2}, "typed": {"a": 2}})
    cluster.stack.callback(cluster.kubectl, "delete", "pdb", "none", "--namespace=kube-public")
    proxy.rewrite = lambda data: (
        data.replace(b'"7Mi"', b'"7Qi"')
        .replace(b'Seconds":41', b'Seconds":"41"')
        .replace(b'"tier","operator":"Exists"', b'"tier","operator":"Near"')
    )
    cluster.start_operator(server=proxy.url)
    cluster.apply(TAINTS)
    assert_recovered(cluster)
    assert "'7Qi' is not a quantity" in cluster.condition("Degraded")["message"]
    # The four pods, the budget, and the ReplicaSets and Deployment whose templates hold the same fields.
    assert "and 5 more" in cluster.condition("Degraded")["message"]
    assert cluster.spared("Unreadable")["count"] == 4


def test_an_object_that_is_nested_past_the_recursion_limit_is_read_in_a_list_and_in_a_watch(cluster):
    def nest(name):
        entry = {"manager": "odd", "operation": "Apply", "apiVersion": "apps/v1", "fieldsType": "FieldsV1"}
        patch = json.dumps({"metadata": {"managedFields": [entry | {"fieldsV1": "DEEP"}]}})
        deep = '{"f:a":' * 2000 + "{}" + "}" * 2000
        cluster.kubectl("patch", "deployment", name, "--type=merge", "--patch", patch.replace('"DEEP"', deep))
        assert deep in cluster.kubectl("get", "--raw", f"/apis/apps/v1/namespaces/default/deployments/{name}")

    four_to_move(cluster)
    cluster.stack.callback(cluster.kubectl, "delete", "deployment", "first", "third")
    nest("first")
    cluster.start_operator().ready()
    nest("third")
    assert cluster.command("snapshot").returncode == 0
    cluster.apply(TAINTS)
    assert_recovered(cluster)
    assert cluster.condition("Degraded", False)


def test_a_ledger_of_a_newer_release_stops_evictions(cluster):
    four_to_move(cluster, shapes.resource("v1", "ConfigMap", ledger.NAME, names.PRODUCT, data={"version": "2"}))
    cluster.start_operator()
    cluster.apply(TAINTS)
    assert "its format is 2" in cluster.condition("Ready", False)["message"]
    assert cluster.gone() == 0
    cluster.client.call("DELETE", f"{OURS}/configmaps/{ledger.NAME}")
    assert_recovered(cluster)
