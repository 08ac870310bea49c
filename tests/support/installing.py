"""Running the programs that install us, and reading what they print."""

import json
import subprocess

import yaml

from descheduler_operator.sandbox.programs import path_of
from tests.support.paths import ROOT

CHART = ROOT / "deploy/helm/descheduler-operator"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def by_name(text):
    documents = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {(document["kind"], document["metadata"]["name"]): document for document in documents}


def rendered(values, namespace="tools"):
    """The chart's objects, by kind and name."""
    command = (path_of("helm"), "template", "ours", CHART, f"--namespace={namespace}", "--values=-")
    return by_name(run(*command, input=json.dumps(values)))


def pod_of(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]
