import math
import random
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest

from descheduler_operator.policy.annotations import (
    READERS,
    Unreadable,
    do_not_evict,
    protect_during,
    restart_schedule,
)
from descheduler_operator.policy.status import timestamp
from descheduler_operator.policy.windows import firings


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def protected_until(value, now):
    return max((end for hours in protect_during(value) if (end := hours.end(now))), default=None)


@pytest.mark.parametrize(
    ("value", "until"),
    [
        (" True\n", math.inf),
        ("false", -math.inf),
        ("2027-01-31T18:00:00Z", at("2027-01-31T18:00")),
        ("2027-01-31t19:00:00.0+01:00", at("2027-01-31T18:00")),
        ("9999-12-31T23:59:59-23:00", math.inf),
    ],
)
def test_do_not_evict_takes_true_or_a_time(value, until):
    assert do_not_evict(value) == until


OFFICE = "Mon-Fri 09:00-18:00 America/New_York"


@pytest.mark.parametrize(
    ("value", "now", "until"),
    [
        # New York's clocks go forward on 14 March 2027, and back on 7 November.
        (OFFICE, "2027-03-12T13:59", None),
        (OFFICE, "2027-03-12T14:00", "2027-03-12T23:00"),
        (OFFICE, "2027-03-13T15:00", None),
        (OFFICE, "2027-03-15T13:00", "2027-03-15T22:00"),
        (OFFICE, "2027-03-15T22:00", None),
        (OFFICE, "2027-11-05T13:00", "2027-11-05T22:00"),
        (OFFICE, "2027-11-08T13:30", None),
        (OFFICE, "2027-11-08T22:30", "2027-11-08T23:00"),
        ("Sat 22:00-06:00 America/New_York", "2027-03-14T03:00", "2027-03-14T10:00"),
        ("Sat 22:00-06:00 America/New_York", "2027-11-07T02:00", "2027-11-07T11:00"),
        ("Sun 01:00-02:30 America/New_York", "2027-03-14T06:30", "2027-03-14T07:00"),
        ("Sun 00:00-01:30 America/New_York", "2027-11-07T06:10", "2027-11-07T06:30"),
        ("Sun 22:00-02:00 UTC", "2027-03-15T01:00", "2027-03-15T02:00"),
        ("Sun 22:00-02:00 UTC", "2027-03-14T01:00", None),
        ("Fri-Mon 00:00-24:00 UTC", "2027-03-14T23:59", "2027-03-15T00:00"),
        ("saturday, SUN  9:00 \N{EN DASH} 17:00 UTC,\n", "2027-03-13T09:00", "2027-03-13T17:00"),
        (f"{OFFICE}, Sat 10:00-14:00 Asia/Kolkata", "2027-03-13T04:30", "2027-03-13T08:30"),
    ],
)
def test_protected_hours_follow_the_zones_clocks(value, now, until):
    assert protected_until(value, at(now)) == (until and at(until))


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Paris", "Australia/Lord_Howe"])
def test_protected_hours_agree_with_the_clock_all_year(zone):
    for now in range(int(at("2027-01-01")), int(at("2028-01-01")), 1800):
        clock = datetime.fromtimestamp(now, ZoneInfo(zone))
        expected = clock.weekday() == 6 and "01:30" <= f"{clock:%H:%M}" < "02:45"
        until = protected_until(f"Sun 01:30-02:45 {zone}", now)
        assert (until is not None) == expected and (until is None or until > now), clock


def due_times(value, start, days):
    moments = range(int(at(start)), int(at(start)) + days * 86400, 300)
    return sorted({due for now in moments if (due := restart_schedule(value).last_due(now - 3600, now))})


@pytest.mark.parametrize(
    ("value", "start", "expected"),
    [
        ("CRON_TZ=Europe/Paris 0 3 * * *", "2027-03-27", ["03-27T02:00", "03-28T01:00", "03-29T01:00"]),
        ("CRON_TZ=Europe/Paris 30 2 * * *", "2027-03-27", ["03-27T01:30", "03-28T01:00", "03-29T00:30"]),
        ("CRON_TZ=Europe/Paris 30 2 * * *", "2027-10-30", ["10-30T00:30", "10-31T00:30", "11-01T01:30"]),
        ("0 3 ? * SUN", "2027-10-30", ["10-31T03:00"]),
        ("@monthly", "2027-10-30", ["11-01T00:00"]),
    ],
)
def test_a_time_that_is_skipped_or_repeated_is_due_once(value, start, expected):
    assert [timestamp(due)[5:16] for due in due_times(value, start, 3)] == expected


@pytest.mark.parametrize("schedule", ["15,45 1-4 * * *", "0 0 L * *", "30 2 1,28 * 0", "0 12 * 3 1#5"])
@pytest.mark.parametrize("start", ["2027-03-26", "2027-10-28"])
def test_schedules_are_due_when_a_policys_window_would_open(schedule, start):
    end = at(start) + timedelta(days=6).total_seconds() - 300
    expected = takewhile(lambda time: time <= end, firings(schedule, "Europe/Paris", at(start)))
    found = due_times(f"CRON_TZ=Europe/Paris {schedule}", start, 6)
    assert [due for due in found if due > at(start)] == sorted(set(expected))


@pytest.mark.parametrize(
    ("read", "value", "cause"),
    [
        (do_not_evict, "tomorrow", "neither true nor a time"),
        (do_not_evict, "2027-01-31T18:00:00", "with its offset"),
        (do_not_evict, "2027-02-31T18:00:00Z", "day is out of range"),
        (protect_during, "", "lacks the hours"),
        (protect_during, "Mon-Fri", "lacks the hours"),
        (protect_during, "Mon-Fri 09:00-18:00", "no time zone"),
        (protect_during, "Mon-Fri 9am-5pm UTC", "not days followed by hours"),
        (protect_during, "Mon-Fry 09:00-18:00 UTC", "'Fry' is not a day"),
        (protect_during, "Mon 09:00-25:00 UTC", "past 24:00"),
        (protect_during, "Mon 09:00-18:00 America", "'America' is not a time zone"),
        (protect_during, f"{OFFICE}," * 100, "over 1,000 characters"),
        (restart_schedule, "0 3 * *", "five fields"),
        (restart_schedule, "0 3 30 2 *", "bad day-of-month"),
        (restart_schedule, "CRON_TZ=Paris 0 3 * * *", "'Paris' is not a time zone"),
    ],
)
def test_an_unreadable_value_gets_its_cause_and_the_right_form(read, value, cause):
    result = read(value)
    assert isinstance(result, Unreadable) and cause in result.message and ". Write " in result.message


def test_no_value_raises():
    rng, now = random.Random(1), at("2027-03-28T01:00")
    valid = ["2027-01-31T18:00:00+01:00", OFFICE, "CRON_TZ=Europe/Paris */5 1-3 L,1 * 5L,1#2", "0 0 */31 2 1#5"]
    readable = 0
    for _ in range(5000):
        letters = list(rng.choice(valid))
        for _ in range(rng.randint(0, 3)):
            letters[rng.randrange(len(letters))] = rng.choice([*"0139*/-,#LW: .\0\N{SUPERSCRIPT TWO}", "", "9" * 300])
        until, hours, schedule = (read("".join(letters)) for read in READERS.values())
        if not isinstance(until, Unreadable) and now < until < math.inf:
            timestamp(until)
        for entry in () if isinstance(hours, Unreadable) else hours:
            entry.end(now)
        if not isinstance(schedule, Unreadable):
            readable += 1
            assert (schedule.last_due(now - 7 * 86400, now) or now) <= now
    assert readable > 500
