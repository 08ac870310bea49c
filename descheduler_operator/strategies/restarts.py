"""RemovePodsHavingTooManyRestarts."""

from descheduler_operator.cluster.records import Pod
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.phrases import count
from descheduler_operator.planning.proposal import Proposal
from descheduler_operator.policy import arguments
from descheduler_operator.strategies.base import Strategy


class RemovePodsHavingTooManyRestarts(Strategy[arguments.RemovePodsHavingTooManyRestarts]):
    def cure(self) -> str:
        threshold = self.args.pod_restart_threshold
        ever = (pod for pod in self.pods.records if pod.containers.restarts + pod.init_containers.restarts >= threshold)
        pods = sorted(self.within_scope(filter(self.proposal, ever), finished=True), key=self._restarts, reverse=True)
        for pod in pods:
            self.again(pod)
        return f"Found {count(len(pods), 'pod')} with {threshold} restarts or more"

    def proposal(self, pod: Pod) -> Proposal | None:
        restarts, threshold = self._restarts(pod), self.args.pod_restart_threshold
        if restarts < threshold or not self._in_state(pod):
            return None
        figures = {"restarts": float(restarts), "threshold": threshold}
        return Proposal(pod, f"it restarted {restarts} times", figures, Intent.RESTART, is_ailing=self._is_ailing)

    def _is_ailing(self, pod: Pod) -> bool:
        """A pod that keeps crashing can be Ready between crashes."""
        return not pod.ready or self._restarts(pod) >= self.args.pod_restart_threshold

    def _restarts(self, pod: Pod) -> int:
        return pod.containers.restarts + (pod.init_containers.restarts if self.args.including_init_containers else 0)

    def _in_state(self, pod: Pod) -> bool:
        init = pod.init_containers.waiting if self.args.including_init_containers else ()
        return not self.args.states or not {pod.phase, *pod.containers.waiting, *init}.isdisjoint(self.args.states)
