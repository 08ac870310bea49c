from datetime import datetime

import pytest

from descheduler_operator.policy.status import timestamp
from descheduler_operator.policy.windows import Window, next_opening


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
