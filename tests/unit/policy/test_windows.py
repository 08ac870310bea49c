from datetime import datetime
from itertools import takewhile

import pytest

from descheduler_operator.policy.annotations import restart_schedule
from descheduler_operator.policy.status import timestamp
from descheduler_operator.policy.windows import Window, firings, next_opening


@pytest.mark.parametrize(
    ("schedule", "now", "opens"),
    [
        pytest.param("0 2 * * 1-5", "2026-01-09T01:59:59Z", "open", id="inside"),
        pytest.param("0 2 * * 1-5", "2026-01-09T01:00:00Z", "open", id="at its start"),
        pytest.param("0 2 * * 1-5", "2026-01-09T02:00:00Z", "2026-01-12T01:00:00Z", id="at its end, before a weekend"),
        pytest.param(
            "0 4 * * *", "2026-03-28T12:00:00Z", "2026-03-29T02:00:00Z", id="the night that clocks go forward"
        ),
        pytest.param("30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z", id="a time that is skipped"),
        pytest.param("30 2 * * *", "2026-10-25T01:15:00Z", "open", id="into the repeated hour"),
        pytest.param("30 2 * * *", "2026-10-25T01:45:00Z", "2026-10-26T01:30:00Z", id="a repeated time opens once"),
    ],
)
def test_a_window_of_an_hour_in_paris(schedule, now, opens):
    window = Window.model_validate({"schedule": schedule, "duration": "1h", "timeZone": "Europe/Paris"})
    assert timestamp(next_opening([window], datetime.fromisoformat(now).timestamp())) == (
        now if opens == "open" else opens
    )


@pytest.mark.parametrize(
    "fault", [{"schedule": "0 0 2 * * *"}, {"schedule": "61 * * * *"}, {"timeZone": "Paris"}, {"timeZone": "../x"}]
)
def test_a_bad_window_is_refused(fault):
    with pytest.raises(ValueError, match="is not a"):
        Window.model_validate({"schedule": "@daily", "duration": "1h"} | fault)


@pytest.mark.parametrize(
    ("days", "weekdays", "dates"),
    [
        ("*/5", "MON", [1, 2, 6, 9, 11]),
        ("3", "*/3", [1, 3, 4, 7, 8, 11, 14]),
        ("3", "MON", [2, 3, 9]),
        ("*/5", "*", [1, 6, 11]),
        ("*/1", "MON", [2, 9]),
        ("3,*", "MON", [2, 9]),
        ("?", "1/2", [2, 4, 6, 9, 11, 13]),
    ],
)
def test_the_two_day_fields_combine_as_in_a_cron_job(days, weekdays, dates):
    """Over the first fortnight of March 2026, which begins on a Sunday."""
    schedule, start, day = f"0 3 {days} * {weekdays}", datetime.fromisoformat("2026-03-01T00:00Z").timestamp(), 86400
    opens = takewhile(lambda time: time < start + 14 * day, firings(schedule, "UTC", start))
    assert [1 + (time - start) // day for time in opens] == dates
    restarts = restart_schedule(schedule)
    assert [n for n in range(1, 15) if restarts.last_due(start + (n - 1) * day, start + n * day)] == dates
