"""`advise`."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any

from rich.console import Group
from rich.table import Table
from typer import Option

from descheduler_operator.cli import options, rendering, simulating
from descheduler_operator.cli.messages import tell
from descheduler_operator.cli.planning import Inputs
from descheduler_operator.cli.terminal import heading, indented, out, plain, print_json
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.planning.findings import Finding, Kind
from descheduler_operator.planning.phrases import listing
from descheduler_operator.simulation.advice import search, wording, writing
from descheduler_operator.simulation.advice.recipe import Permission
from descheduler_operator.simulation.advice.search import Advice


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


Allow = Annotated[
    list[str] | None,
    Option(
        "--allow", metavar="LIST", help=f"What else the policy may do, with commas between: {', '.join(Permission)}."
    ),
]
Existing = Annotated[
    list[str] | None,
    Option("--filename", "-f", help="The policies that you have now, to compare with. By default, the cluster's."),
]


def advise(
    allow: Allow = None,
    output: Annotated[
        Format, Option("--output", "-o", help="yaml prints only the policies, for kubectl apply.")
    ] = Format.TABLE,
    html: simulating.Html = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    filename: Existing = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    namespace: options.Namespace = None,
    send_token_to: options.SendTokenTo = None,
) -> None:
    """Say what is wrong, write a policy for it, and show its result. Needs read access only, and changes nothing."""
    allowed = _permissions(allow or [])
    inputs = Inputs(
        filename, None, snapshot, now, False, kubeconfig, context, namespace, send_token_to, for_advice=True
    )
    gathered = inputs.gather()
    with simulating.showing_progress() as progress:
        advice = search.advise(*gathered, allowed, progress, only_the_policy=output is Format.YAML and not html)
    if html:
        from descheduler_operator.cli.report import page

        html.write_text(page.of_advice(advice), encoding="utf-8")
    if output is Format.JSON:
        print_json(as_json(advice))
    elif output is Format.YAML:
        print(writing.as_yaml(advice.recipe, advice.trial), end="")
        tell("note", wording.headline(advice))
    else:
        show(advice)
        if advice.recipe.parts:
            _show_how_to_go_on(has_a_page=html is not None)


def _permissions(lists: list[str]) -> set[Permission]:
    words = {word.strip() for text in lists for word in text.split(",")} - {""}
    if unknown := sorted(words - set(Permission)):
        raise BadInput(f"--allow: {unknown[0]!r} is not one of {', '.join(Permission)}")
    return set(map(Permission, words))


def as_json(advice: Advice) -> dict[str, Any]:
    return {
        "summary": wording.headline(advice),
        "findings": [
            {
                "kind": finding.kind.value,
                "summary": finding.summary,
                "count": finding.count,
                "fixable": finding.fixable,
                "examples": finding.examples,
                "namespaces": finding.namespaces,
            }
            for finding in advice.trial.findings
        ],
        "sideEffects": wording.side_effects(advice.trial),
        "policies": advice.recipe.resources,
        "permissions": [
            {
                "allow": extra.permissions,
                "evictions": len(extra.trial.simulation.evictions),
                "fixes": {kind.value: extra.trial.cured(kind) for kind in Kind if extra.trial.cured(kind)},
                "savingsPerHour": round(extra.trial.simulation.savings_per_hour, 4),
            }
            for extra in advice.extras
        ],
        "existing": _existing_as_json(advice) if advice.existing else None,
        "simulation": simulating.as_json(advice.trial.simulation),
    }


def _existing_as_json(advice: Advice) -> dict[str, Any]:
    findings = advice.existing_trial.findings if advice.existing_trial else []
    return {
        "policies": advice.existing,
        "summary": wording.about_existing(advice),
        "unfixed": None if advice.existing_fault else {finding.kind.value: finding.left for finding in findings},
    }


def show(advice: Advice) -> None:
    heading(wording.headline(advice))
    if not advice.trial.findings:
        return
    if advice.existing:
        out.print(plain(wording.about_existing(advice)))
    out.print()
    _show_findings(advice)
    if effects := wording.side_effects(advice.trial):
        out.print()
        heading("Side effects of the policy")
        for effect in effects:
            indented(effect)
    _show_permissions(advice)
    out.print()
    if not advice.recipe.parts:
        rendering.show_spared(advice.stuck, "What stands in the way")
    else:
        heading("The policy" if len(advice.recipe.parts_by_policy) == 1 else "The policies")
        for line in writing.as_yaml(advice.recipe, advice.trial).splitlines():
            out.print(plain(f"  {line}", "dim" if line.lstrip().startswith("#") else ""), soft_wrap=True)


def _show_permissions(advice: Advice) -> None:
    if not advice.extras:
        return
    out.print()
    heading("If you allow more")
    for extra in advice.extras:
        indented(extra.flag, "cyan")
        for sentence in wording.what_it_takes(extra):
            indented(sentence, "dim", 4)
        for gain in wording.what_it_buys(extra):
            indented(gain, depth=6)
    if advice.needless:
        indented(f"Not worth their evictions here: {', '.join(advice.needless)}.", "dim")


def _show_findings(advice: Advice) -> None:
    theirs = advice.existing_trial
    table = Table(box=None, pad_edge=False)
    for head in ("Found", "Fixable", *(["Yours leave"] if theirs else [])):
        table.add_column(head, justify="right", no_wrap=True)
    table.add_column("", overflow="fold")
    for finding in advice.trial.findings:
        figures = [
            plain(f"{finding.count:,}", "bold"),
            plain(f"{finding.fixable:,}", "cyan" if finding.fixable else "dim"),
        ]
        figures += [plain(f"{theirs.left(finding.kind):,}")] if theirs else []
        details = (plain(line, "dim") for line in _details(finding))
        table.add_row(*figures, Group(plain(finding.kind.label), *details))
    out.print(table)


def _details(finding: Finding) -> Iterator[str]:
    if finding.cost:
        yield f"costing {finding.cost}"
    yield f"{'such as ' if finding.count > 1 else ''}{finding.examples[0]}"
    if len(finding.namespaces) > 1:
        yield f"in {listing(finding.namespaces, 3)}"


def _show_how_to_go_on(*, has_a_page: bool) -> None:
    out.print()
    heading("Next")
    if not has_a_page:
        indented("Add --html report.html for a page to look at, and to send on.")
    indented("Add -o yaml > policy.yaml to keep the policy.")
    indented("With the operator installed, kubectl apply -f policy.yaml starts a dry run.")
