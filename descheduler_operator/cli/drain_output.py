"""What `drain` prints: its forecast, its progress and its result."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from descheduler_operator.cli.messages import tell
from descheduler_operator.cli.rendering import show_more
from descheduler_operator.cli.terminal import err, heading, indented, out, plain, print_json
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import news
from descheduler_operator.engine.steps import Answer
from descheduler_operator.ledger.history import Outcome
from descheduler_operator.planning.phrases import count, listing
from descheduler_operator.planning.plan import Move
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.reporting.blockers import Blocker
from descheduler_operator.reporting.input_notes import kinds_missing
from descheduler_operator.simulation.drain import Forecast, Relocation, method_of

if TYPE_CHECKING:  # a forecast from a file does without the client library
    from descheduler_operator.controller.draining import Result

_MOST_MOVES, _MOST_OF_A_KIND = 30, 5
_DONE = {"Handover": "handed over", "Eviction": "evicted", "Migration": "migrated", "Removal": "removed"}
_SHARED = (Reason.LOCAL_STORAGE, Reason.BARE_POD, Reason.DISRUPTION_BUDGET)  # kubectl's cause is ours
_IN_HAND = (Reason.ONE_AT_A_TIME, Reason.NOT_EXAMINED, Reason.TERMINATING)
_CUT_SHORT = {"Done": "Stopped, since nothing more can move", "Signal": "Interrupted", "TimeLimit": "Timed out"}


class Printer:
    """Progress goes to standard error, and the result to standard output."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json, self._nodes = as_json, list[str]()
        self._expected: dict[str, Relocation] = {}  # by pod's UID
        self._sent: dict[str, Move] = {}  # by attempt
        self._made: list[Relocation] = []
        self._told: set[str] = set()

    def forecast(self, forecast: Forecast, spec: DrainSpec, cluster: Snapshot, *, was_refused: bool = False) -> None:
        self._nodes, moves, left = sorted(spec.nodes), forecast.moves, forecast.blockers
        verdict = (
            f"would not finish: {count(len(left), 'pod')} would stay" if left else f"would finish: {_tally(moves)}"
        )
        summary = f"Draining {self._which} {verdict}.{' Nothing was changed.' if was_refused else ''}"
        notes = [note.message for note in kinds_missing(cluster)]
        if self._as_json:
            self._json(summary, not left, moves, left, notes)
        else:
            _show(summary, notes, left, moves)

    def begin(self, forecast: Forecast, spec: DrainSpec, cluster: str) -> None:
        self._nodes, self._expected = sorted(spec.nodes), {each.move.pod.uid: each for each in forecast.moves}
        _progress(f"Draining {self._which} in {cluster}: {count(len(forecast.moves), 'pod')} to move.")
        if gaps := [each.move.pod.key for each in forecast.moves if each.has_a_gap]:
            tell("warning", f"these will leave their service with no Ready pod for a while: {listing(gaps, 20)}")

    def hear(self, item: news.News) -> None:
        match item:
            case news.Answered(attempt, move, reply) if reply.answer in (Answer.ACCEPTED, Answer.BACKGROUND):
                self._sent.setdefault(attempt.id, move)
                self._once(f"{move.pod.key}: {'starting its replacement' if move.surge else 'evicted'}")
            case news.Answered(_, move, reply):
                self._once(f"{move.pod.key}: refused: {reply.message}")
            case news.Planned() if not item.plan.moves and not self._sent:
                for spared in (each for each in item.plan.spared if each.pod.node in self._nodes):
                    self._once(f"{spared.pod.key}: waiting, since it {spared.refusal.message}")
            case news.Closed(attempt) if attempt.id in self._sent:
                self._closed(self._sent.pop(attempt.id), attempt.outcome, attempt.landed, attempt.message)

    def _closed(self, move: Move, outcome: Outcome, landed: str, message: str) -> None:
        if outcome not in (Outcome.MOVED, Outcome.REMOVED):
            _progress(f"{move.pod.key}: {'stays' if landed == move.pod.node else 'not replaced'}: {message}")
            if move.surge:
                return
        expected = self._expected.get(move.pod.uid)
        method = method_of(move, migrates=expected is not None and expected.method == "Migration")
        has_a_gap = expected is not None and expected.has_a_gap
        self._made.append(Relocation(move, method, landed or None, has_a_gap, expected.for_kubectl if expected else ""))
        if outcome in (Outcome.MOVED, Outcome.REMOVED):
            so_far = f"{len(self._made):,} of {max(len(self._made), len(self._expected)):,}"
            _progress(f"{move.pod.key}: {f'now on {landed}' if landed else 'removed'} ({so_far})")

    def _once(self, line: str) -> None:
        if line not in self._told:
            self._told.add(line)
            _progress(line)

    def waiting(self, waits: list[str]) -> None:
        _progress(f"Waiting for {listing(waits, 3)}.")

    def end(self, result: "Result") -> None:
        left = result.blockers
        if result.ending == "Done" and not left:
            summary, notes = f"Drained {self._which}: {_tally(self._made)}.", []
        else:
            summary = f"{_CUT_SHORT[result.ending]}, with {count(len(left), 'pod')} left on {self._which}."
            notes = [f"It was waiting for {listing(result.waits)}."] if result.waits else []
            notes.append("The cordon stays. Drain again to carry on, or end it with kubectl uncordon.")
        if result.unavailable:
            notes.append(f"No replacement has become available for {listing(result.unavailable)}.")
        notes += [f"{key} is still detached. Drain again to put that right." for key in result.detached]
        if self._as_json:
            self._json(summary, result.has_finished, self._made, left, notes)
        else:  # a pod that was only waiting for its turn is no news
            _show(summary, notes, [each for each in left if each.refusal.reason not in _IN_HAND], [])

    @property
    def _which(self) -> str:
        return self._nodes[0] if len(self._nodes) == 1 else count(len(self._nodes), "node")

    def _json(
        self, summary: str, finishes: bool, moves: list[Relocation], blockers: list[Blocker], notes: list[str]
    ) -> None:
        listed = {"moves": list(map(_move_as_json, moves)), "blockers": list(map(_blocker_as_json, blockers))}
        print_json({"summary": summary, "finishes": finishes, "nodes": self._nodes, **listed, "notes": notes})


def _show(summary: str, notes: list[str], blockers: list[Blocker], moves: list[Relocation]) -> None:
    heading(summary)
    for note in notes:
        indented(f"Note: {note}", "yellow")
    _show_blockers("These would stop kubectl drain too", [each for each in blockers if each.for_kubectl])
    _show_blockers("Only our caution holds these", [each for each in blockers if not each.for_kubectl])
    if moves:
        _show_moves(moves)


def _progress(line: str) -> None:
    err.print(plain(line), soft_wrap=True)


def _tally(moves: list[Relocation]) -> str:
    methods = Counter(each.method for each in moves)
    parts = [f"{methods[method]:,} {words}" for method, words in _DONE.items() if methods[method]]
    return f"{count(len(moves), 'pod')} ({', '.join(parts)})" if moves else "no pod to move"


def _move_as_json(each: Relocation) -> dict[str, Any]:
    pod = each.move.pod
    return {
        "namespace": pod.namespace,
        "pod": pod.name,
        "node": pod.node,
        "method": each.method,
        "to": each.to,
        "expectedNodes": list(each.move.expected),
        "gap": each.has_a_gap,
        "stopsKubectl": bool(each.for_kubectl),
    }


def _blocker_as_json(each: Blocker) -> dict[str, Any]:
    return {
        "namespace": each.pod.namespace,
        "pod": each.pod.name,
        "node": each.pod.node,
        "reason": each.refusal.reason.value,
        "message": each.refusal.message,
        "remedy": each.remedy,
        "stopsKubectl": bool(each.for_kubectl),
        "kubectl": each.for_kubectl,
    }


def _show_blockers(title: str, blockers: list[Blocker]) -> None:
    by_remedy = defaultdict(list)
    for each in blockers:
        by_remedy[each.remedy].append(each)
    if blockers:
        out.print()
        heading(title)
    for remedy, group in by_remedy.items():
        for each in group[:_MOST_OF_A_KIND]:
            for_kubectl = (
                f". kubectl: {each.for_kubectl}" if each.for_kubectl and each.refusal.reason not in _SHARED else ""
            )
            indented(f"{each.pod.key} {each.refusal.message}{for_kubectl}")
        if len(group) > _MOST_OF_A_KIND:
            indented(f"and {len(group) - _MOST_OF_A_KIND:,} more; -o json lists all", "dim")
        indented(remedy, "cyan", 4)


def _show_moves(moves: list[Relocation]) -> None:
    out.print()
    heading(f"Moves ({len(moves):,})")
    for each in sorted(moves, key=lambda each: (not each.has_a_gap, not each.for_kubectl))[:_MOST_MOVES]:
        remarks = [_DONE[each.method], *["WITH A GAP in its service"] * each.has_a_gap]
        remarks += [f"kubectl would stop here: {each.for_kubectl}"] if each.for_kubectl else []
        indented(f"{each.move.pod.key}: {each.move.pod.node} -> {each.to or 'nowhere'} ({'; '.join(remarks)})")
    show_more(len(moves) - _MOST_MOVES, "move")
