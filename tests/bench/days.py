"""Two compressed days beside Cluster Autoscaler and beside Karpenter, against the same days without us."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from descheduler_operator.sandbox.programs import path_of
from tests.bench.autoscalers import CONFINED
from tests.support.days.scenario import Outcome
from tests.support.paths import ROOT

SEEDS = (1, 2, 3)
_AT_ONCE = 3  # a run mostly waits
_LOGS = ROOT / "build/days"


class Row(NamedTuple):
    name: str
    arguments: tuple[str, ...]  # of one_run
    keeps_services_up: bool = False


def two_days(cluster_autoscaler, karpenter, crds):
    """Yields each target, and whether it was met."""
    if cluster_autoscaler:
        alone = (str(cluster_autoscaler),)
        yield from _compare(
            Row("Cluster Autoscaler alone", alone),
            Row("Cluster Autoscaler and us", (*alone, "--with-us"), keeps_services_up=True),
        )
    if karpenter:
        alone = str(karpenter), f"--crds={crds}"
        yield from _compare(
            Row("Karpenter alone", alone),
            Row("Karpenter and us", (*alone, "--with-us")),
            Row("Karpenter at WhenEmpty and us", (*alone, "--with-us", "--consolidation=WhenEmpty"), True),
        )
        subprocess.run([*CONFINED, sys.executable, "-m", "tests.bench.soft_taint", karpenter, crds], check=True)
    if not (cluster_autoscaler or karpenter):
        print("\nThe two days were left out, since no autoscaler's binary was given.")


def _compare(alone, *beside):
    path_of("kube-apiserver")  # a confined run cannot download it
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        started = {row: [pool.submit(_run, row, seed) for seed in SEEDS] for row in (alone, *beside)}
    outcomes = {row: [run.result() for run in runs] for row, runs in started.items()}
    print(f"\nSeeds {SEEDS}. The logs are in {_LOGS}.")
    for row, runs in outcomes.items():
        print(f"{row.name}: {_figures(runs)}")
    for row in beside:
        for seed, theirs, ours in zip(SEEDS, outcomes[alone], outcomes[row], strict=True):
            for target, met in ours.targets(theirs, row.keeps_services_up):
                yield f"{row.name}, seed {seed}: {target}", met


def _run(row, seed):
    logs = Path(_LOGS, f"{row.name.lower().replace(' ', '-')}-{seed}")
    command = [*CONFINED, sys.executable, "-m", "tests.bench.one_run", *row.arguments, str(logs), f"--seed={seed}"]
    return Outcome(**json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def _figures(runs):
    columns = {
        "nodes": [run.nodes for run in runs],
        "skewed": [len(run.skewed) for run in runs],
        "in one zone": [len(run.in_one_zone) for run in runs],
        "went down": [len(run.went_down) for run in runs],
        "evictions": [run.evictions for run in runs],
        "launched by night": [run.launched_by_night for run in runs],
    }
    return "; ".join(f"{name} {', '.join(map(str, figures))}" for name, figures in columns.items())
