"""Tells a team, by a Warning event on the object, of an annotation that will not do what they meant."""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from descheduler_operator.cluster import names, wire
from descheduler_operator.cluster.kinds import CONTROLLERS, KINDS, Records
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.controller.driver import Driver
from descheduler_operator.kube.events import Events, Notice
from descheduler_operator.policy.annotations import READERS, Unreadable
from descheduler_operator.policy.arguments import RestartOnSchedule
from descheduler_operator.policy.base import Choice

# A look costs time in proportion to the pods, so a large cluster gets fewer.
_LEAST_GAP_SECONDS, _PODS_FOR_EACH_SECOND = 2, 2500
_REPEAT_SECONDS = 1800  # events expire after an hour
_MOST_AT_ONCE, _MOST_AT_ONCE_IN_A_NAMESPACE = 50, 5
_ANNOTATED_KINDS = (*(kind.name for kind in CONTROLLERS), "CronJob", "Namespace")


def warnings(records: Records, scheduled: Collection[Choice]) -> Iterator[Notice]:
    """`scheduled` holds the namespaces of each RestartOnSchedule that is enabled."""
    for about, namespace, annotations in _annotated(records):
        faults = []
        for key in READERS.keys() & annotations.keys():
            if isinstance(value := READERS[key](annotations[key]), Unreadable):
                effect = "it restarts no pod" if key == names.RESTART_SCHEDULE else "no pod is evicted"
                faults.append(f"{value.message}. Until then {effect}.")
        # A namespace's own events can only be in the namespace `default`.
        where = "" if about.kind == "Namespace" else namespace
        if faults:
            yield Notice(about, where, "UnreadableAnnotation", " ".join(sorted(faults)), warning=True)
        elif names.RESTART_SCHEDULE in annotations and not any(choice.admits(namespace) for choice in scheduled):
            message = f"{names.RESTART_SCHEDULE} does nothing until an admin enables RestartOnSchedule for {namespace}."
            yield Notice(about, where, "ScheduleNotEnabled", message, warning=True)


def _annotated(records: Records) -> Iterator[tuple[OwnerReference, str, Mapping[str, str]]]:
    for kind in _ANNOTATED_KINDS:
        for record in records.get(kind, {}).values():
            if isinstance(record, wire.Object) and (metadata := record.metadata).annotations:
                is_copy = kind in ("ReplicaSet", "Job") and any(owner.controller for owner in metadata.owner_references)
                if not is_copy:
                    about = OwnerReference(kind, metadata.name, metadata.uid, KINDS[kind].api_version)
                    yield about, metadata.namespace or metadata.name, metadata.annotations
    # One pod speaks for its replicas.
    for pod in {pod.template: pod for pod in records.get("Pod", {}).values() if pod.template.annotations}.values():
        yield OwnerReference("Pod", pod.name, pod.uid, "v1"), pod.namespace, pod.template.annotations


async def warn_of_annotations(driver: Driver, events: Events) -> None:
    told: dict[Notice, float] = {}
    while True:
        await driver.decided.until(lambda: driver.state is not None and not driver.caches.problem)
        steps = (step for policy in driver.policies.by_name.values() if policy.spec for step in policy.spec.steps())
        scheduled = [step.args.namespaces for step in steps if isinstance(step.args, RestartOnSchedule)]
        records = driver.caches.stores.copy()
        gap = max(_LEAST_GAP_SECONDS, len(records.get("Pod", ())) / _PODS_FOR_EACH_SECOND)
        found: list[Notice] = await asyncio.to_thread(list, warnings(records, scheduled))
        del records  # or it would keep pods alive that are gone
        now, posted = time.monotonic(), Counter[str]()
        told = {notice: told[notice] for notice in found if notice in told and told[notice] > now - _REPEAT_SECONDS}
        for notice in found:
            has_room = posted[notice.namespace] < _MOST_AT_ONCE_IN_A_NAMESPACE and posted.total() < _MOST_AT_ONCE
            if notice not in told and has_room:
                events.post(notice, merge=True)
                told[notice] = now
                posted[notice.namespace] += 1
        await asyncio.sleep(gap)
