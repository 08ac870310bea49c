"""`simulate --lose`."""

import re
from typing import Annotated, Any

from typer import Option

from descheduler_operator.cli.inputs import Gathered, nodes_named, nodes_selected
from descheduler_operator.cli.terminal import heading, indented, out
from descheduler_operator.simulation.loss import ASSUMPTIONS, Casualty, Loss, lose

Lose = Annotated[
    list[str] | None,
    Option(
        "--lose", metavar="NODES", help="First lose this node, or those that this label selector picks. Repeatable."
    ),
]


def simulate(gathered: Gathered, asked: list[str]) -> Loss:
    """A word that is no node's name may still be a label's."""
    snapshot, nodes = gathered.snapshot, set[str]()
    for text in asked:
        is_a_name = re.fullmatch(r"[-.\w]+", text) and not snapshot.nodes.domains(text).values
        is_a_name = is_a_name or text in snapshot.nodes.index
        nodes |= nodes_named(snapshot, [text]) if is_a_name else nodes_selected(snapshot, text, "--lose")
    specs, seen = [spec for _, spec in gathered.policies], gathered.history.scoring.packs
    return lose(snapshot, nodes, gathered.now, lambda name: any(spec.packs(name, seen_to_pack=seen) for spec in specs))


def as_json(loss: Loss) -> dict[str, Any]:
    def listed(casualties: list[Casualty]) -> list[dict[str, str]]:
        return [
            {"namespace": pod.namespace, "pod": pod.name, "node": pod.node, "workload": workload, "cause": cause}
            for pod, workload, cause in casualties
        ]

    return {
        "summary": loss.summary,
        "nodes": loss.nodes,
        "pods": loss.pods,
        "down": loss.down,
        "stayDown": loss.stay_down,
        "pending": listed(loss.pending),
        "notReplaced": listed(loss.unreplaced),
        "assumptions": ASSUMPTIONS,
    }


def show(loss: Loss) -> None:
    heading(loss.summary)
    for line in loss.lines:
        indented(line)
    for sentence in ASSUMPTIONS:
        indented(sentence, "dim")
    out.print()
