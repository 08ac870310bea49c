"""Plain `kubectl drain` through a pool, alone and with the objective Drains running."""

from collections import Counter

from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.programs import SandboxError
from tests.support.shapes import STEERING
from tests.support.upgrade import Upgrade


def drain_in_turn(cluster, upgrade, seconds):
    """Counts how each `kubectl drain` ended."""
    endings = Counter()

    def drain(name):
        try:
            cluster.kubectl("drain", name, f"--timeout={seconds}s")
        except SandboxError as error:
            # It will not start while one of the node's pods is detached, which takes as long as a pod takes to start.
            ending = "refused to start" if "declare no controller" in str(error) else "timed out"
            assert ending == "refused to start" or "global timeout reached" in str(error), error
        else:
            ending = "finished"
        endings[ending] += 1
        return ending != "refused to start"

    for name in upgrade.in_turn():
        wait_for(lambda name=name: drain(name), "kubectl drain to start")
    return endings


def report(endings, toll):
    print(f"{dict(endings)}: {toll.moves} moves for {toll.had_to_go} pods, {len(toll.short)} Deployments short,")
    print(f"{len(toll.down)} down, {toll.new_revisions} new revisions")


def test_alone_it_hangs_on_the_pods_that_budgets_hold(cluster, thorough):
    upgrade = Upgrade(cluster, 20 if thorough else 3)
    with upgrade.toll() as toll:
        endings = drain_in_turn(cluster, upgrade, 6 if thorough else 2)
    report(endings, toll)
    left = [pod for pod in cluster.kubelets.pods if pod.live and pod.node in upgrade.old]
    assert Counter(pod.template.labels["app"] for pod in left) == {app: upgrade.replicas[app] for app in upgrade.held}
    assert endings["timed out"] >= len({pod.node for pod in left}) > 0


def test_with_drains_running_it_finishes_and_what_a_budget_guards_is_never_short(cluster, thorough):
    cluster.grant("surge")
    cluster.grant("steering")
    operator = cluster.start_operator()
    upgrade = Upgrade(cluster, 20 if thorough else 3)
    operator.ready()
    cluster.apply({}, profiles=[{"name": "upgrade", "objectives": ["Drains"]}], interval="3s", steering=STEERING)
    cluster.condition("Ready")
    with upgrade.toll() as toll:
        endings = drain_in_turn(cluster, upgrade, 120)
    report(endings, toll)
    assert endings["finished"] == len(upgrade.old) and cluster.counts().keys().isdisjoint(upgrade.old)
    assert toll.short.isdisjoint(upgrade.held) and toll.new_revisions == 0
    assert toll.moved_twice.isdisjoint(upgrade.held)  # kubectl's own evictions land where they will
