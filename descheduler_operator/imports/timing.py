"""How often upstream ran, as our interval and windows."""

from itertools import islice, pairwise
from typing import Any

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.imports.flags import Flags
from descheduler_operator.imports.located import Report, key_in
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
    """An even beat becomes an interval. Any other schedule becomes a window that is one interval long.

    Upstream does a night's work in one go. We pace it, so a trigger goes on with it, within that one interval's limits.
    """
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
    return timing | {"interval": length, "windows": [window], "triggers": ["MoveFinished"]}


def from_workload(workload: dict[str, Any], flags: Flags, report: Report) -> dict[str, Any]:
    if workload.get("kind") == "CronJob":
        return from_schedule(workload["spec"], report)
    return from_interval(flags.get("descheduling-interval") or "0", report)
