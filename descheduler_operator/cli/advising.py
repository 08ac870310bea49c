"""`advise`."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any

from rich.console import Group
from rich.table import Table
from typer import Option

from descheduler_operator.cli import gate, options, rendering, simulating
from descheduler_operator.cli.inputs import Inputs
from descheduler_operator.cli.messages import tell
from descheduler_operator.cli.terminal import heading, indented, out, plain, print_json
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.planning.findings import Finding, Kind
from descheduler_operator.planning.phrases import listing
from descheduler_operator.reporting.remedies import REMEDIES
from descheduler_operator.simulation.advice import adviser, wording
from descheduler_operator.simulation.advice.adviser import Advice
from descheduler_operator.simulation.advice.policy import Permission

_FEW = 3  # so few cases are all named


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
Team = Annotated[str | None, Option("--namespace", "-n", help="Show only this namespace's findings and evictions.")]
OperatorNamespace = Annotated[
    str | None,
    Option("--operator-namespace", help="Where your policies' ledger is.", callback=options.checked_namespace),
]


def advise(
    allow: Allow = None,
    output: Annotated[
        Format, Option("--output", "-o", help="yaml prints only the policy, for kubectl apply.")
    ] = Format.TABLE,
    html: simulating.Html = None,
    namespace: Team = None,
    fail_on: Annotated[list[str] | None, gate.option([kind.value for kind in Kind])] = None,
    scheduler: options.Schedulers = None,
    snapshot: options.SnapshotFile = None,
    now: options.Now = None,
    filename: Existing = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
    operator_namespace: OperatorNamespace = None,
    send_token_to: options.SendTokenTo = None,
) -> None:
    """Say what is wrong, and what the advised policy would fix. Needs read access only, and changes nothing."""
    allowed, told = _permissions(allow or []), options.schedulers(scheduler)
    inputs = Inputs(
        filenames=filename,
        snapshot=snapshot,
        now=now,
        kubeconfig=kubeconfig,
        context=context,
        namespace=operator_namespace,
        send_token_to=send_token_to,
        schedulers=told,
        for_advice=True,
    )
    gathered = inputs.gather()
    if namespace is not None and not _has_namespace(gathered.snapshot, namespace):
        raise BadInput(f"--namespace: there is no namespace {namespace!r}, and no pod in it")
    with simulating.showing_progress() as progress:
        advice = adviser.advise(
            *gathered, allowed, progress, schedulers=told, only_the_policy=output is Format.YAML and not html
        )
    if namespace:
        advice = advice.within(namespace)
    if html:
        from descheduler_operator.cli.report import page

        html.write_text(page.of_advice(advice), encoding="utf-8")
    if output is Format.JSON:
        print_json(as_json(advice))
    elif output is Format.YAML:
        print(advice.policy.text, end="")
        tell("note", wording.summary(advice))
    else:
        show(advice)
        if not namespace:
            _show_how_to_go_on(has_a_page=html is not None)
    gate.close_on(fail_on, {finding.kind.value: finding.count for finding in advice.trial.findings})


def _has_namespace(snapshot: Snapshot, name: str) -> bool:
    return name in snapshot.namespaces or any(template.namespace == name for template in snapshot.pods.by_template)


def _permissions(lists: list[str]) -> set[Permission]:
    words = {word.strip() for text in lists for word in text.split(",")} - {""}
    if unknown := sorted(words - set(Permission)):
        raise BadInput(f"--allow: {unknown[0]!r} is not one of {', '.join(Permission)}")
    return set(map(Permission, words))


def as_json(advice: Advice) -> dict[str, Any]:
    simulation = simulating.as_json(advice.trial.simulation)
    if advice.namespace:
        simulation["pendingPods"] = [key for key in simulation["pendingPods"] if key.startswith(f"{advice.namespace}/")]
    return {
        "summary": wording.summary(advice),
        "partial": bool(advice.gaps),
        "notes": wording.notes(advice),
        "findings": [
            {
                "kind": finding.kind.value,
                "summary": finding.summary,
                "count": finding.count,
                "fixable": finding.fixable,
                "examples": finding.examples,
                "namespaces": finding.namespaces,
                "cases": [case._asdict() for case in finding.cases],
                "remedy": REMEDIES[finding.kind],
            }
            for finding in advice.trial.findings
        ],
        "sideEffects": wording.side_effects(advice.trial),
        "policies": [advice.policy.resource],
        "permissions": [
            {
                "allow": extra.permissions,
                "evictions": len(extra.evicted),
                "fixes": {kind.value: cured for kind, cured in extra.changes.items()},
                "savingsPerHour": round(advice.trial.simulation.cost_per_hour(extra.freed), 4),
            }
            for extra in advice.extras
        ],
        "existing": _existing_as_json(advice) if advice.existing else None,
        "simulation": simulation,
    }


def _existing_as_json(advice: Advice) -> dict[str, Any]:
    theirs = advice.existing_trial
    return {
        "policies": advice.existing,
        "summary": wording.about_existing(advice),
        "unfixed": {each.kind.value: theirs.left(each.kind) for each in theirs.findings} if theirs else None,
    }


def show(advice: Advice) -> None:
    heading(wording.headline(advice))
    for sentence in filter(None, (wording.outcome(advice), wording.about_existing(advice))):
        out.print(plain(sentence))
    for note in wording.notes(advice):
        out.print(plain(f"Note: {note}", "yellow"))
    out.print()
    if advice.trial.findings:
        _show_findings(advice)
    if effects := wording.side_effects(advice.trial):
        heading("Side effects of the policy")
        for effect in effects:
            indented(effect)
        out.print()
    rendering.show_spared(wording.stuck(advice), "What stays stuck, and why", wording.hints(advice))
    _show_permissions(advice)
    if not advice.namespace:
        heading("The policy")
        for line in advice.policy.text.splitlines():
            out.print(plain(f"  {line}"), soft_wrap=True)


def _show_permissions(advice: Advice) -> None:
    if not advice.extras:
        return
    heading("If you allow more")
    for extra in advice.extras:
        indented(extra.flag, "cyan")
        for sentence in wording.what_it_takes(extra):
            indented(sentence, "dim", 4)
        for gain in wording.what_it_buys(extra, advice):
            indented(gain, depth=6)
    out.print()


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
        details = (plain(line, "dim") for line in _details(finding, every_case=bool(advice.namespace)))
        table.add_row(*figures, Group(plain(finding.kind.label), *details, plain(REMEDIES[finding.kind])))
    out.print(table)
    out.print()


def _details(finding: Finding, *, every_case: bool) -> Iterator[str]:
    if finding.cost:
        yield f"costing {finding.cost}"
    yield from map(str, finding.cases) if every_case or finding.count <= _FEW else [f"such as {finding.cases[0]}"]
    if len(finding.namespaces) > 1:
        yield f"in {listing(finding.namespaces, 3)}"


def _show_how_to_go_on(*, has_a_page: bool) -> None:
    out.print()
    heading("Next")
    if not has_a_page:
        indented("Add --html report.html for a page to look at, and to send on.")
    indented("Add -o yaml > policy.yaml to keep the policy.")
    indented("With the operator installed, kubectl apply -f policy.yaml starts a dry run.")
