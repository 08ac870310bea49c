from email.utils import formatdate

import pytest

from descheduler_operator.kube.clock import ClusterClock

TRUE = 1_800_000_000


class Machine:
    def __init__(self, wall=TRUE):
        self.wall, self.monotonic = wall, 50
        self.clock = ClusterClock(lambda: self.wall, lambda: self.monotonic)
        self.hears(TRUE)

    def hears(self, time):
        self.clock.hear(formatdate(time, usegmt=True))

    def is_set_to(self):
        self.clock.correct()
        return pytest.approx(self.clock.now(), abs=1)


@pytest.mark.parametrize("wall", [TRUE, TRUE - 86400, TRUE + 3600])
def test_it_starts_at_the_api_servers_time_and_runs_on(wall):
    machine = Machine(wall)
    machine.monotonic += 10
    assert machine.is_set_to() == TRUE + 10


@pytest.mark.parametrize(("wall", "server"), [(3600, 0), (-3600, 0), (0, 3600), (3600, -3600), (3, 3)])
def test_one_witness_does_not_move_it(wall, server):
    machine = Machine()
    machine.wall += wall
    machine.hears(TRUE + server)
    assert machine.clock.lag == 0 and machine.is_set_to() == TRUE


@pytest.mark.parametrize("step", [3600, -3600])
def test_two_that_agree_do_but_only_when_it_is_corrected(step):
    machine = Machine()
    machine.wall += step
    machine.hears(TRUE + step)
    assert (machine.clock.now(), machine.clock.lag) == (TRUE, step)
    assert machine.is_set_to() == TRUE + step


@pytest.mark.parametrize("date", ["", "yesterday"])
def test_a_reply_without_a_date_tells_nothing(date):
    clock = ClusterClock(lambda: TRUE, lambda: 0)
    clock.hear(date)
    assert (clock.now(), clock.lag) == (TRUE, 0)
