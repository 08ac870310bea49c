import gc
import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The tests are short of processors and not of memory, so both our workers and the control plane collect less often.
gc.set_threshold(100_000)
os.environ.setdefault("GOGC", "400")


@pytest.fixture(autouse=True, scope="session")
def no_cluster_of_the_users():
    os.environ["KUBECONFIG"] = os.devnull
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the generated tests on many more seeds")


@pytest.fixture
def thorough(request):
    return request.config.getoption("--thorough")


def pytest_generate_tests(metafunc):
    for name, usual in (("seed", 4), ("live_seed", 2)):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(24 if metafunc.config.getoption("--thorough") else usual))
