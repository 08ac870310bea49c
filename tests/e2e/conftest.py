import pytest

from descheduler_operator.cluster import names
from descheduler_operator.sandbox import programs
from descheduler_operator.sandbox.cluster import Sandbox
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import Cluster, refuses_unknown_keys
from tests.support.paths import ROOT
from tests.support.proxy import Proxy


@pytest.fixture(autouse=True, scope="session")
def needs_a_control_plane():
    if not programs.available():
        pytest.skip(
            "NO END-TO-END TESTS RAN: this platform has no control plane. Set KUBEBUILDER_ASSETS to provide one."
        )


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox.start() as sandbox:
        sandbox.plane.kubectl("apply", "-k", ROOT / "deploy")
        sandbox.plane.kubectl("wait", "--for=condition=Established", f"crd/{names.PLURAL}.{names.GROUP}")
        # The tests run the operator as a process, so its pod would only take up room.
        sandbox.plane.kubectl(
            "delete", "deployment", names.PRODUCT, "--namespace", names.PRODUCT, "--cascade=foreground"
        )
        wait_for(lambda: refuses_unknown_keys(sandbox.plane.client), "admission to take hold")
        yield sandbox


@pytest.fixture
def cluster(sandbox):
    cluster = Cluster(sandbox)
    yield cluster
    logs = [operator.process.log.read_text() for operator in cluster.operators]
    cluster.clear()
    for log in logs:
        print(*[line for line in log.splitlines() if "Cycle planned" not in line][-40:], sep="\n")
        assert "Traceback" not in log


@pytest.fixture
def proxy(cluster):
    return cluster.stack.enter_context(Proxy(cluster.plane).running())
