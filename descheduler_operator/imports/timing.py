"""How often upstream ran, as our interval and windows."""

from itertools import islice, pairwise
from typing import Any

from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.imports.located import Report, key_in, mappings
from descheduler_operator.policy.windows import firings, five_fields

_LONGEST_WINDOW_MINUTES = 30
_A_MONDAY = 1_704_067_200


def from_interval(interval: Any, report: Report) -> dict[str, Any]:
    try:
        return {"interval": interval} if seconds(str(interval)) else {}
    except ValueError as error:
        report.error(interval if isinstance(interval, str) else "the interval", str(error))
        return {}


def from_schedule(cron_job: dict[str, Any], report: Report) -> dict[str, Any]:
    """An even beat becomes an interval. Any other schedule becomes a window with room for one cycle."""
    try:
        schedule = five_fields(str(cron_job.get("schedule")))
    except ValueError as error:
        report.error(key_in(cron_job, "schedule"), str(error))
        return {}
    gaps = {round(b - a) // 60 for a, b in pairwise(islice(firings(schedule, "UTC", _A_MONDAY), 62))}
    timing: dict[str, Any] = {"suspend": True} if cron_job.get("suspend") is True else {}
    if len(gaps) == 1 and schedule.split()[1:] == ["*"] * 4:
        return timing | {"interval": f"{min(gaps)}m"}
    length = f"{min([*gaps, _LONGEST_WINDOW_MINUTES])}m"
    window = {"schedule": schedule, "duration": length, key_in(cron_job, "timeZone"): cron_job.get("timeZone", "UTC")}
    return timing | {"interval": length, "windows": [window]}


def from_manifests(documents: list[dict[str, Any]], report: Report) -> dict[str, Any]:
    for document in documents:
        spec = dig(document, "spec", "jobTemplate", "spec") or document.get("spec")
        for container in mappings(dig(spec, "template", "spec", "containers")):
            lines = [container[key] for key in ("command", "args") if isinstance(container.get(key), list)]
            words = [part for line in lines for word in line for part in str(word).split("=", 1)]
            if "--policy-config-file" not in words:
                continue
            if "--dry-run" in words:
                report.warn("--dry-run", "is not carried over: only --live decides that")
            if document.get("kind") == "CronJob":
                return from_schedule(document["spec"], report)
            if "--descheduling-interval" in words[:-1]:
                return from_interval(words[words.index("--descheduling-interval") + 1], report)
    return {}
