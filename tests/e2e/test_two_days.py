"""A small version of the benchmark's two days, beside a pretend autoscaler."""

from tests.support.days.pretend_autoscaler import PretendAutoscaler
from tests.support.days.scenario import Pace, TwoDays, drawn


def test_the_nights_shrink_the_cluster_and_take_no_service_down(cluster):
    def idle_cycles():
        """Time passes only while the operator has nothing to do, so a slow machine changes nothing."""
        lines = [line for operator in cluster.operators for line in operator.process.log.read_text().splitlines()]
        open_moves = idle = 0
        for line in lines:
            open_moves += ('"Eviction attempted"' in line) - ('"Eviction finished"' in line)
            idle += '"planned": 0' in line and not open_moves
        return idle

    pace = Pace(day=2, night=7, interval=1, shortest_timer=120, clock=idle_cycles)
    days = TwoDays(cluster, drawn(seed=1, number=8), pace)
    with PretendAutoscaler(cluster.client, cores=4, unneeded_for=2, clock=idle_cycles).running():
        outcome = days.run(with_us=True)
    print(*days.onlooker.diary, outcome, sep="\n")
    assert outcome.nodes < outcome.most_nodes
    assert not outcome.went_down
    assert len(outcome.misplaced) <= 1
