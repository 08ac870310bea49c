"""The values of the annotations with which a team steers evictions.

Anyone who may edit a workload can write them. So reading one never raises, and takes a bounded time.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache, wraps
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from cronsim import CronSim

from descheduler_operator.cluster import names
from descheduler_operator.cluster.wire import LAST_MOMENT
from descheduler_operator.policy.windows import as_a_cron_job_reads, five_fields, known_zone

Value = TypeVar("Value")

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY, _WEEK = 1440, 7 * 1440  # in minutes
_DASH = "[-\N{EN DASH}]"
_DAYS = re.compile(rf"([A-Za-z]+)(?: ?{_DASH} ?([A-Za-z]+))?")
_CLOCK = "([0-9]{1,2}):([0-5][0-9])"
_HOURS = re.compile(rf"(?P<days>[^0-9]+) {_CLOCK} ?{_DASH} ?{_CLOCK}(?: (?P<zone>\S+))?")
_RFC_3339 = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[-+][0-9:]{5})")


class Unreadable(NamedTuple):
    """What is wrong with a value, and the right form."""

    message: str


def _reader(key: str, form: str) -> Callable[[Callable[[str], Value]], Callable[[str], Value | Unreadable]]:
    def decorate(parse: Callable[[str], Value]) -> Callable[[str], Value | Unreadable]:
        @lru_cache(maxsize=16384)
        @wraps(parse)
        def read(text: str) -> Value | Unreadable:
            try:
                if len(text) > names.MOST_ANNOTATION_CHARACTERS:
                    raise ValueError(f"it has over {names.MOST_ANNOTATION_CHARACTERS:,} characters")
                return parse(" ".join(text.split()))
            except ValueError as error:
                return Unreadable(f"{key} is {text[:80]!r}, and {str(error)[:160]}. Write {form}")

        return read

    return decorate


@_reader(names.DO_NOT_EVICT, '"true", or a time such as 2027-01-31T18:00:00Z')
def do_not_evict(text: str) -> float:
    """The time until which it holds."""
    if text.lower() in ("true", "false"):
        return math.inf if text.lower() == "true" else -math.inf
    if not _RFC_3339.fullmatch(text.upper()):
        raise ValueError("that is neither true nor a time with its offset")
    until = datetime.fromisoformat(text.upper()).timestamp()
    return until if until < LAST_MOMENT else math.inf


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(known_zone(name))
    except ValueError as error:
        raise ValueError(f"{name[:40]!r} is not a time zone") from error


def _first_shown(wall: datetime, zone: ZoneInfo, after: float = -math.inf) -> float:
    """When the zone's clocks first show this time, or jump past it. They show some times twice."""
    while datetime.fromtimestamp(wall.replace(tzinfo=zone).timestamp(), zone).replace(tzinfo=None) != wall:
        wall += timedelta(minutes=1)
    first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    return first if first > after else second


@dataclass(frozen=True)
class Hours:
    """The same hours on some days of the week, as the zone's clocks show them."""

    starts: frozenset[int]  # in minutes after the start of Monday
    minutes: int
    zone: ZoneInfo

    def end(self, now: float) -> float | None:
        """When these hours are over, or None while they are not on."""
        wall = datetime.fromtimestamp(now, self.zone).replace(second=0, microsecond=0, tzinfo=None, fold=0)
        minute = wall.weekday() * _DAY + wall.hour * 60 + wall.minute
        left = self.minutes - min((minute - start) % _WEEK for start in self.starts)
        return _first_shown(wall + timedelta(minutes=left), self.zone, now) if left > 0 else None


def _day(name: str) -> int:
    for number, whole in enumerate(_DAY_NAMES):
        if len(name) >= 3 and whole.startswith(name.lower()):
            return number
    raise ValueError(f"{name[:40]!r} is not a day")


def _days(text: str) -> list[int]:
    if not (match := _DAYS.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not days followed by hours")
    first, last = _day(match[1]), _day(match[2] or match[1])
    return [(first + step) % 7 for step in range((last - first) % 7 + 1)]


@_reader(names.PROTECT_DURING, '"Mon-Fri 09:00-18:00 America/New_York", with commas between several')
def protect_during(text: str) -> tuple[Hours, ...]:
    found, days = [], []
    for part in filter(None, map(str.strip, text.split(","))):
        match = _HOURS.fullmatch(part)
        days += _days(match["days"] if match else part)  # as in "Sat,Sun 10:00-16:00 UTC"
        if match:
            start, end = int(match[2]) * 60 + int(match[3]), int(match[4]) * 60 + int(match[5])
            if start >= _DAY or end > _DAY:
                raise ValueError("a time is past 24:00")
            if not match["zone"]:
                raise ValueError(f"{part[:40]!r} has no time zone")
            starts = frozenset(day * _DAY + start for day in days)
            found.append(Hours(starts, (end - start) % _DAY or _DAY, _zone(match["zone"])))
            days = []
    if days or not found:
        raise ValueError("it lacks the hours")
    return tuple(found)


@dataclass(frozen=True)
class Schedule:
    fields: CronSim
    zone: ZoneInfo

    def last_due(self, since: float, now: float) -> float | None:
        """It looks only at the days in between. CronSim would search for 50 years for a date that never comes."""
        first, last = (datetime.fromtimestamp(moment, self.zone).date() for moment in (since, now))
        for day in (last - timedelta(days=back) for back in range((last - first).days + 1)):
            if day.month in self.fields.months and self.fields.match_day(day) and (due := self._last_on(day, now)):
                return due if due >= since else None
        return None

    def _last_on(self, day: date, now: float) -> float | None:
        def at(hour: int, minute: int) -> float:
            return _first_shown(datetime.combine(day, time(hour, minute)), self.zone)

        minutes = sorted(self.fields.minutes, reverse=True)
        for hour in sorted(self.fields.hours, reverse=True):
            if at(hour, minutes[-1]) <= now:
                return next(due for minute in minutes if (due := at(hour, minute)) <= now)
        return None


@_reader(names.RESTART_SCHEDULE, '"0 3 * * *" for UTC, or "CRON_TZ=Europe/Paris 0 3 * * *"')
def restart_schedule(text: str) -> Schedule:
    zone = "UTC"
    if match := re.fullmatch(r"(?:CRON_)?TZ=(\S*) (.*)", text):
        zone, text = match[1], match[2]
    try:
        fields = CronSim(as_a_cron_job_reads(five_fields(text)), datetime.fromtimestamp(0, UTC))
    except ValueError as error:
        raise ValueError(f"that is no cron schedule ({str(error.__cause__).lower()})") from error
    return Schedule(fields, _zone(zone))


READERS: dict[str, Callable[[str], object]] = {
    names.DO_NOT_EVICT: do_not_evict,
    names.PROTECT_DURING: protect_during,
    names.RESTART_SCHEDULE: restart_schedule,
}
