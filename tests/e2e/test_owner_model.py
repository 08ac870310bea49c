"""Our model of owners against the real controller manager, on generated workloads."""

import json
import math
import time
from collections import Counter
from dataclasses import dataclass, field

from descheduler_operator.cluster import names
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Due, Harm, Succession, When, keeps_names
from descheduler_operator.owners.model import succession
from descheduler_operator.sandbox import objects
from descheduler_operator.sandbox.processes import wait_for
from tests.support.cluster import PODS
from tests.support.workloads import NODE, Generated, start_unless_broken

WATCHED = ("Pod", "Deployment", "ReplicaSet", "StatefulSet", "Job")
QUIET_SECONDS = 2
LIKELY_HELD_UP = (115, 142, 157, 163, 184, 211, 232)  # the seeds of OrderedReady sets with a sick pod


@dataclass
class Trial:
    workload: Generated
    pod: Pod
    said: Succession
    known: set[str]
    failures_before: int
    seen: dict = field(default_factory=dict)

    @property
    def replacement(self):
        pods = self.workload.cluster.pods_of(self.workload.name)
        new = [pod for pod in pods if pod.uid not in self.known and pod.owner == self.pod.owner]
        if self.workload.kind == "StatefulSet":
            new = [pod for pod in new if pod.name == self.pod.name]
        return new[0] if new else None

    def expected(self):
        harms, is_due = {cost.harm for cost in self.said.costs}, self.said.due is Due.YES
        answers = {"due": self.said.due, "job fails": Harm.FAILS_JOB in harms}
        if self.workload.kind == "Job" and Harm.FAILS_JOB not in harms:
            answers["spends a retry"] = self.said.spends_retry
        if is_due:
            answers |= {
                "when": self.said.when,
                "keeps its name": keeps_names(self.pod.owner),
                "cpu": self.said.template.asks["cpu"],
                "new revision": Harm.CHANGES_REVISION in harms,
            }
        return answers

    def observe(self, when):
        if "when" not in self.seen and (new := self.replacement):
            old_revision, new_revision = (
                (pod.template.labels.get(names.REVISION_HASH), pod.template.images) for pod in (self.pod, new)
            )
            self.seen = {
                "due": Due.YES,
                "when": when,
                "keeps its name": new.name == self.pod.name,
                "cpu": new.template.asks["cpu"],
                "new revision": old_revision != new_revision,
            }

    def observe_the_job(self):
        status = self.workload.cluster.client.call("GET", self.workload.path)["status"]
        endings = {condition["type"] for condition in status.get("conditions", ())}
        if status.get("failedIndexes"):
            self.seen = {}  # the other indexes go on, but no pod stands in for this one
        self.seen["job fails"] = bool(endings & {"Failed", "FailureTarget"} or status.get("failedIndexes"))
        if self.workload.kind == "Job" and not self.seen["job fails"]:
            self.seen["spends a retry"] = status.get("failed", 0) > self.failures_before


def read(cluster):
    return {
        kind: dict(KINDS[kind].read(json.dumps(item).encode()) for item in cluster.client.items(KINDS[kind].path))
        for kind in WATCHED
    }


def settle(cluster):
    """Until no pod is about to start or stop, and none has changed for a while."""
    last = [None, time.monotonic()]

    def is_quiet():
        pods, kubelets = cluster.kubelets.pods, cluster.kubelets
        state = {(pod.uid, pod.phase, pod.ready, pod.terminating) for pod in pods}
        stopping = kubelets.stop_seconds < math.inf and any(pod.terminating for pod in pods)
        starting = any(pod.phase == "Pending" and pod.live and kubelets.start_seconds(pod) < math.inf for pod in pods)
        if state != last[0] or stopping or starting:
            last[:] = state, time.monotonic()
        return time.monotonic() > last[1] + QUIET_SECONDS

    wait_for(is_quiet, "the controllers to settle", 180)


def prepare(cluster, seeds):
    cluster.kubelets.start_seconds, cluster.kubelets.stop_seconds = start_unless_broken, 0.1
    cluster.client.create(objects.node(NODE))
    workloads = [Generated(cluster, seed) for seed in seeds]
    for workload in workloads:
        cluster.client.create(workload.resource)
    wait_for(lambda: all(sum(pod.ready for pod in w.pods) == w.size for w in workloads), "the pods to start", 180)
    for turn in range(2):
        settle(cluster)
        for workload in workloads:
            workload.upset(turn)
    settle(cluster)
    records = read(cluster)
    for workload in workloads:
        family = [pod for pod in records["Pod"].values() if pod.template.labels["app"] == workload.name]
        pod = workload.rng.choice([pod for pod in family if pod.live])
        said = succession(records, pod, [each for each in family if each.owner == pod.owner])
        job = records["Job"].get(f"default/{workload.name}")
        yield Trial(workload, pod, said, {each.uid for each in family}, job.status.failed if job else 0)


def watch(cluster, trials, when):
    """Until the replacements that the model expects now have come, and any other would have."""
    longest = time.monotonic() + max(trial.said.delay for trial in trials if trial.workload.kind == "Job")
    expected = [trial for trial in trials if trial.said.due is Due.YES and trial.said.when is when]
    deadline = longest + 30
    wait_for(
        lambda: time.monotonic() > (longest if all(trial.replacement for trial in expected) else deadline),
        "the replacements",
        deadline - time.monotonic() + 30,
    )
    settle(cluster)
    for trial in trials:
        trial.observe(when)


def compare(cluster, seeds):
    cluster.clear()
    trials = list(prepare(cluster, seeds))
    # The evicted pods first hang in termination, which shows who replaces them without waiting.
    cluster.kubelets.start_seconds, cluster.kubelets.stop_seconds = lambda _: math.inf, math.inf
    for trial in trials:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": trial.pod.name}}
        cluster.client.call("POST", f"{PODS}/{trial.pod.name}/eviction", eviction)
    watch(cluster, trials, When.AT_ONCE)
    cluster.kubelets.stop_seconds = 0.1
    watch(cluster, trials, When.AFTER_EXIT)
    for trial in trials:
        trial.observe_the_job()
    # A replacement that was only held up comes once the other pods are well.
    missing = [trial for trial in trials if "due" not in trial.seen]
    cluster.kubelets.start_seconds = lambda _: 0.1
    for pod in (pod for trial in missing for pod in trial.workload.pods if pod.phase == "Running"):
        cluster.set_status(pod, conditions=[{"type": "Ready", "status": "True"}])
    settle(cluster)
    for trial in missing:
        trial.seen["due"] = Due.HELD_UP if trial.replacement and not trial.seen["job fails"] else Due.NO
    return trials


def test_the_model_of_owners_agrees_with_the_controller_manager(cluster, thorough):
    batches = [range(start, start + 100) for start in (0, 100, 200)] if thorough else [[*range(45), *LIKELY_HELD_UP]]
    trials = [trial for seeds in batches for trial in compare(cluster, seeds)]
    wrong = [trial for trial in trials if trial.seen != trial.expected()]
    for trial in wrong:
        settings = {key: value for key, value in trial.workload.resource["spec"].items() if key != "template"}
        print(trial.pod.name, trial.workload.story, settings, f"\n  said {trial.expected()}\n  saw  {trial.seen}")
    answers = Counter(answer for trial in trials for answer in trial.seen.items())
    print(f"\n{len(trials) - len(wrong)} of {len(trials)} agree\n{answers}")
    assert not wrong
    assert {due for question, due in answers if question == "due"} == {Due.YES, Due.NO, Due.HELD_UP}
    for question in ("job fails", "spends a retry", "new revision", "keeps its name"):
        assert answers[question, True] and answers[question, False], question
