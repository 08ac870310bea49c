"""The times at which a policy may evict."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.policy.base import Duration, Model, Rule, Text

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# ZoneInfo takes a name for a path, and imports each of its folders as a package.
_ZONE_NAME = re.compile(r"[-+\w]{1,30}(/[-+\w]{1,30}){0,3}", re.ASCII)
# Searching from well before a clock change keeps the repeated hour from being read as the wrong one.
_CLOCK_CHANGE = 3 * 3600


def as_a_cron_job_reads(schedule: str) -> str:
    """The same five fields, rewritten so that CronSim, which follows Debian's cron, agrees with robfig/cron."""
    minutes, hours, days, months, weekdays = schedule.replace("?", "*").split()
    # A step from one weekday ends on Saturday, and does not reach the Sunday that is 7.
    weekdays = re.sub(r"(^|,)([0-6]|[A-Za-z]{3})/", r"\1\2-6/", weekdays)
    return " ".join((minutes, hours, _days(days, "1-31"), months, _days(weekdays, "0-6")))


def _days(field: str, every: str) -> str:
    """When both day fields are restricted, either may match. `*/2` is restricted, and `1,*` is not."""
    return "*" if {"*", "*/1"} & set(field.split(",")) else field.replace("*", every)


def firings(schedule: str, zone: str, after: float) -> Iterator[float]:
    times = CronSim(as_a_cron_job_reads(schedule), datetime.fromtimestamp(after - _CLOCK_CHANGE, ZoneInfo(zone)))
    return (time.timestamp() for time in times if time.timestamp() > after)


def five_fields(schedule: str) -> str:
    schedule = _MACROS.get(schedule, schedule)
    try:
        if len(schedule.split()) != 5:
            raise CronSimError("it needs five fields")
        firings(schedule, "UTC", _CLOCK_CHANGE)
    except CronSimError as error:
        raise ValueError(f'is not a cron schedule such as "0 2 * * 1-5": {error}') from error
    return schedule


def known_zone(zone: str) -> str:
    try:
        if not _ZONE_NAME.fullmatch(zone):
            raise KeyError(zone)
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError, TypeError) as error:
        raise ValueError("is not a time zone such as Europe/Paris") from error
    return zone


def at_least_a_second(field: str) -> Rule:
    cel = f"!has(self.{field}) || duration(self.{field}) >= duration('1s')"
    return Rule(field, "must be at least 1s", cel, lambda self: seconds(getattr(self, field)) >= 1)


class Window(Model):
    schedule: Annotated[Text, AfterValidator(five_fields)]
    """When it opens, as five cron fields."""
    duration: Duration
    """How long it stays open, in elapsed time."""
    time_zone: Annotated[Text, AfterValidator(known_zone)] = "UTC"
    """The schedule's IANA time zone."""

    rules = (at_least_a_second("duration"),)


def next_opening(windows: Sequence[Window], now: float) -> float:
    """`now` when evictions are allowed, else the time at which they next are."""
    openings = (next(firings(w.schedule, w.time_zone, now - seconds(w.duration)), float("inf")) for w in windows)
    return max(now, min(openings, default=now))
