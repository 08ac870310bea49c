"""The `descheduler` command, as far as it goes without a cluster."""

import json

import pytest

from descheduler_operator.cli.upstream_flags import parse
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.controller import traces
from descheduler_operator.controller.trace_settings import TraceSettings
from descheduler_operator.engine import cycle, news
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.spec import Spec
from descheduler_operator.sandbox.certificates import write_certificate
from tests.support.collector import Collector
from tests.support.command import run_command
from tests.support.forking import UPSTREAMS_COMMAND
from tests.support.paths import CASES
from tests.support.world import NOW, World

POLICY = CASES / "files/empty-priority-name.yaml"


def parsed(line):
    return parse(["--policy-config-file", "p.yaml", *line.split()])


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("", "dry_run", False),
        ("--dry-run --v 3", "dry_run", True),
        ("--dry_run=T", "dry_run", True),
        ("--dry-run --dry-run=false", "dry_run", False),
        ("-v=4", "v", 4),
        ("-v 4", "v", 4),
        ("--descheduling-interval 1h30m", "descheduling_interval", 5400),
        ("", "leader_elect_lease_duration", 137),
        ("--kubeconfig=k", "client_connection_kubeconfig", "k"),
    ],
)
def test_flags_are_read_as_go_reads_them(line, name, value):
    assert getattr(parsed(line).flags, name) == value


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--dryrun", "unrecognized arguments: --dryrun"),
        ("--dry", "unrecognized arguments: --dry"),
        ("--dry-run false", "unrecognized arguments: false"),
        ("--dry-run=", "neither true nor false"),
        ("--descheduling-interval=5", "not a duration"),
        ("--secure-port=70000", "not a port"),
        ("--leader-elect-resource-lock=configmaps", "invalid choice"),
        ("--leader-elect-resource-name=../a", "not a Lease's name"),
    ],
)
def test_a_flag_that_upstream_would_refuse_is_refused(line, words):
    with pytest.raises(BadInput, match=words):
        parsed(line)


def test_other_flags_are_named_and_old_ones_go_to_the_policy():
    line = parsed(
        "--logtostderr --cert-dir /c --feature-gates=EvictionsInBackground=true,AllBeta=true --node-selector a"
    )
    assert line.ignored == ["--logtostderr", "--cert-dir", "--feature-gates=AllBeta=true"]
    assert line.of_the_policy.items() >= {"node-selector": "a"}.items()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--policy-config-file=absent.yaml"], "No such file"),
        (["--max-pods-to-evict-per-node=few"], "must be a valid integer"),
        (["--leader-elect"], "needs --descheduling-interval"),
        (["--leader-elect", "--descheduling-interval=1m", "--leader-elect-lease-duration=15s"], "must exceed"),
        ([f"--tls-cert-file={POLICY}", f"--tls-private-key-file={POLICY}"], "as a PEM certificate"),
        (["--otel-collector-endpoint=127.0.0.1:1", "--otel-sample-rate=2"], "cannot set up traces"),
    ],
)
def test_bad_input_is_logged_and_ends_the_command_before_it_connects(flags, words, tmp_path):
    common = [f"--policy-config-file={POLICY}", f"--kubeconfig={tmp_path / 'none'}", "--logging-format=json"]
    done = run_command(*common, *flags, program=UPSTREAMS_COMMAND)
    assert done.returncode == 2 and words in json.loads(done.stderr.splitlines()[-1])["error"]


@pytest.mark.parametrize(("rate", "cycles"), [(None, 1), (0, 0)])
def test_traces_go_over_tls_at_the_sample_rate(tmp_path, rate, cycles):
    certificate, key, collector = tmp_path / "tls.crt", tmp_path / "tls.key", Collector()
    write_certificate(certificate, key)
    plan = cycle.plan(World("a").snapshot(), Spec(), History(), NOW)
    with collector.over_grpc(key, certificate) as address:
        settings = TraceSettings(endpoint=address, authority=str(certificate), sample_rate=rate)
        with traces.listeners(settings) as (hear,):
            hear(news.Planned(policy="p", plan=plan, trigger="Interval", started=NOW, seconds=1, dry_run=False))
    assert len(collector.named("cycle")) == cycles


def test_the_fallback_flag_goes_on_without_traces(tmp_path):
    settings = TraceSettings(endpoint="127.0.0.1:1", authority=str(tmp_path / "absent"), may_do_without=True)
    with traces.listeners(settings) as listeners:
        assert listeners == []
