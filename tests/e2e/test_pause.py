"""`pause` and `resume` on the real API server. The operator's side is played here, with its ServiceAccount."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from descheduler_operator.cluster import names
from descheduler_operator.kube import installations, pause
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import OURS
from tests.support.command import run_command


@pytest.fixture
def as_operator(cluster):
    cluster.client.call("POST", f"{OURS}/configmaps", {"metadata": {"name": installations.LEDGER}})
    kubeconfig = cluster.plane.write_kubeconfig("account", {"token": cluster.token()}, namespace=names.PRODUCT)

    def call(work, *arguments):
        async def connected():
            async with Api.connect(Target(str(kubeconfig))) as api:
                return await work(api, *arguments)

        return asyncio.run(connected())

    return call


def config_maps(cluster):
    listed = cluster.client.items("/api/v1/configmaps")
    return [name for item in listed if (name := item["metadata"]["name"]).startswith(pause.NAME)]


def acknowledged(cluster, as_operator, *flags):
    """Runs `pause`, while the operator acknowledges it."""

    def holding():
        return (found := as_operator(pause.read)) and found.holds(time.time()) and found

    with ThreadPoolExecutor() as pool:
        command = pool.submit(cluster.command, "pause", *flags)
        for _ in range(2):
            as_operator(pause.acknowledge, wait_for(holding, "the pause"))
    assert command.result().returncode == 0 and "has acknowledged" in command.result().stdout
    return command.result()


def test_where_no_operator_is_installed_nothing_is_paused(cluster):
    assert cluster.command("pause").returncode == 1
    cluster.client.call("POST", f"{OURS}/configmaps", {"metadata": {"name": installations.LEDGER}})
    done = cluster.command("pause", "-n", "default")
    assert (done.returncode, done.stdout, config_maps(cluster)) == (1, "", [])
    assert f"kubectl annotate namespace default {names.DO_NOT_EVICT}=true" in done.stderr


def test_the_longer_pause_stands_and_says_who_and_since_when(cluster, as_operator):
    done = acknowledged(cluster, as_operator, "--for", "1h")
    assert done.stdout.startswith(f"Cluster: context sandbox at https://127.0.0.1:{cluster.plane.port}\n")
    first = as_operator(pause.read)
    assert (first.by, first.until - first.since) == ("admin", pytest.approx(3600, abs=5))

    acknowledged(cluster, as_operator)
    assert "longer than yours" in acknowledged(cluster, as_operator, "--for", "1m").stderr
    assert as_operator(pause.read) == pause.Pause(math.inf, first.since, "admin", first.uid)

    assert "which was paused until `resume`, by admin" in cluster.command("resume").stdout
    wait_for(lambda: not config_maps(cluster), "the acknowledgement to go with the pause")
    assert "was not paused" in cluster.command("resume").stdout


def test_a_pause_that_no_one_acknowledges_is_kept_and_an_earlier_acknowledgement_does_not_count(cluster, as_operator):
    data = {"until": "2001-01-01T00:00:00Z"}
    cluster.client.call("POST", f"{OURS}/configmaps", {"metadata": {"name": pause.NAME}, "data": data})
    as_operator(pause.acknowledge, as_operator(pause.read))
    done = cluster.command("pause")
    assert (done.returncode, as_operator(pause.read).until) == (0, math.inf)
    assert "has not acknowledged" in done.stderr and "has acknowledged" not in done.stdout


@pytest.mark.parametrize("in_advance", [True, False])
def test_an_acknowledgement_is_seen_when_another_kind_was_written_last(cluster, as_operator, in_advance):
    """The API server's cache of ConfigMaps then lags, and on etcd before 3.4.31 a watch without a version fails."""
    cluster.client.call("POST", f"{OURS}/configmaps", {"metadata": {"name": pause.NAME}})
    standing = as_operator(pause.read)
    if in_advance:
        as_operator(pause.acknowledge, standing)
    cluster.client.call("POST", f"{OURS}/secrets", {"metadata": {"name": "written-last"}})

    async def wait_for_the_operator(api):
        async with Api.connect(Target(str(cluster.plane.kubeconfig))) as admin:
            waiting = asyncio.create_task(pause.is_acknowledged(admin, names.PRODUCT, standing, 20))
            await asyncio.wait([waiting], timeout=4)  # the server gives its cache 3 s
            await pause.acknowledge(api, standing)
            return await waiting

    assert as_operator(wait_for_the_operator)


@pytest.mark.parametrize("data", [{}, {"until": "tomorrow", "since": "then"}])
def test_a_pause_written_by_hand_holds_until_resume(cluster, as_operator, data):
    cluster.client.call("POST", f"{OURS}/configmaps", {"metadata": {"name": pause.NAME}, "data": data})
    found = as_operator(pause.read)
    assert (found.until, found.by, found.since) == (math.inf, "", pytest.approx(time.time(), abs=60))


def test_an_admin_who_has_dropped_to_a_teams_rights_has_only_those(cluster, as_operator):
    token = cluster.plane.kubectl("config", "view", "--raw", "-o", "jsonpath={.users[0].user.token}")
    kubeconfig = cluster.plane.write_kubeconfig("dropped", {"token": token, "as": "alice", "as-groups": ["team"]})
    done = run_command("pause", "-n", names.PRODUCT, "--kubeconfig", kubeconfig)
    assert (done.returncode, config_maps(cluster)) == (1, []) and 'User "alice" cannot' in done.stderr

    scope = ("--namespace", names.PRODUCT)
    cluster.kubectl("create", "role", "on-call", "--verb=get,create", "--resource=configmaps", *scope)
    cluster.kubectl("create", "rolebinding", "on-call", "--role=on-call", "--group=team", *scope)
    cluster.stack.callback(cluster.kubectl, "delete", "role,rolebinding", "on-call", *scope)
    done = run_command("pause", "-n", names.PRODUCT, "--kubeconfig", kubeconfig)
    assert (done.returncode, as_operator(pause.read).by) == (1, "alice") and "cannot tell whether" in done.stderr
