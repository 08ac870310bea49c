"""What `advise` costs beside one `simulate` of its policy. Run as `python -m tests.bench.advice [NODES...]`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from descheduler_operator.simulation.advice.policy import AdvisedPolicy
from tests.bench.timing import timed_command
from tests.support.advice import MESSY_TIME, messy

_MOST_SIMULATIONS = 3


def advice(sizes=(150, 1000)):
    """Yields each target, and whether it was met."""
    for nodes in sizes:
        with TemporaryDirectory() as folder:
            cluster, policy = Path(folder, "cluster.json"), Path(folder, "policy.yaml")
            cluster.write_bytes(messy(nodes))
            policy.write_text(AdvisedPolicy().text)
            flags = "--snapshot", cluster, "--now", MESSY_TIME
            simulating, _ = timed_command("simulate", "-f", policy, *flags)
            advising, _ = timed_command("advise", *flags)
        print(f"{nodes:,} nodes: simulate {simulating:.1f} s of CPU, advise {advising:.1f} s", flush=True)
        ratio = advising / simulating
        yield (
            f"{nodes:,} nodes: advise takes at most three simulations ({ratio:.1f})",
            ratio <= _MOST_SIMULATIONS,
        )


if __name__ == "__main__":
    targets = dict(advice([int(size) for size in sys.argv[1:]]) if sys.argv[1:] else advice())
    for target, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")
    sys.exit(not all(targets.values()))
