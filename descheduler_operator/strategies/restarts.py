"""RemovePodsHavingTooManyRestarts."""

from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy


class RemovePodsHavingTooManyRestarts(Strategy[arguments.RemovePodsHavingTooManyRestarts]):
    def run(self) -> str:
        threshold = self.args.pod_restart_threshold
        ever = (
            pod for pod in self.view.candidates if pod.containers.restarts + pod.init_containers.restarts >= threshold
        )
        restarting = (pod for pod in ever if self._restarts(pod) >= threshold and self._in_state(pod))
        pods = sorted(self.within_scope(restarting, finished=True), key=self._restarts, reverse=True)
        for pod in pods:
            restarts = self._restarts(pod)
            figures = {"restarts": float(restarts), "threshold": threshold}
            reason = f"it restarted {restarts} times"
            self.planner.propose(Proposal(pod, reason, figures, Intent.RESTART, is_ailing=self._is_ailing))
        return f"Found {count(len(pods), 'pod')} with {threshold} restarts or more"

    def _is_ailing(self, pod: Pod) -> bool:
        """A pod that keeps crashing can be Ready between crashes."""
        return not pod.ready or self._restarts(pod) >= self.args.pod_restart_threshold

    def _restarts(self, pod: Pod) -> int:
        return pod.containers.restarts + (pod.init_containers.restarts if self.args.including_init_containers else 0)

    def _in_state(self, pod: Pod) -> bool:
        init = pod.init_containers.waiting if self.args.including_init_containers else ()
        return not self.args.states or not {pod.phase, *pod.containers.waiting, *init}.isdisjoint(self.args.states)
