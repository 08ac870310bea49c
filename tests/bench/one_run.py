"""One run of the two days beside a real autoscaler. `days.py` starts it in a network that has only loopback."""

import argparse
import json
import shutil
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.cluster import Sandbox
from tests.bench import autoscalers
from tests.support.cluster import Cluster
from tests.support.days.scenario import Pace, TwoDays, drawn
from tests.support.paths import ROOT


@contextmanager
def installed(logs):
    with Sandbox.start() as sandbox:
        kubectl = sandbox.plane.kubectl
        kubectl("apply", "-k", ROOT / "deploy")
        kubectl("delete", "deployment", names.PRODUCT, "--namespace", names.PRODUCT, "--cascade=foreground")
        try:
            yield Cluster(sandbox)
        finally:
            for log in (*sandbox.plane.folder.glob("operator-*.log"), *sandbox.plane.folder.glob("autoscaler.log")):
                shutil.copy(log, logs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("logs", type=Path)
    parser.add_argument("--crds", help="makes it Karpenter")
    parser.add_argument("--consolidation", default=autoscalers.KARPENTERS_DEFAULT)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--with-us", action="store_true")
    arguments = parser.parse_args()
    arguments.logs.mkdir(parents=True, exist_ok=True)
    with installed(arguments.logs) as cluster:
        if arguments.crds:
            autoscalers.start_karpenter(cluster.plane, arguments.binary, arguments.crds, arguments.consolidation)
        else:
            autoscalers.start_cluster_autoscaler(cluster.plane, arguments.binary)
        days = TwoDays(cluster, drawn(arguments.seed), Pace())
        try:
            print(json.dumps(asdict(days.run(with_us=arguments.with_us))))
        finally:
            (arguments.logs / "diary.log").write_text("\n".join(days.onlooker.diary))
            (arguments.logs / "end.json").write_text(
                cluster.kubectl("get", "nodes,pods,deployments,replicasets,hpa,deschedulerpolicies", "-o", "json")
            )


if __name__ == "__main__":
    main()
