"""The command line. Exit codes: 0 done, 2 bad input, 3 found what --fail-on names, 1 anything else."""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from descheduler_operator import __version__
from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster.errors import BadInput, Failure

# Each command's module under `cli`, and its line in --help. The module is imported only when the command is run.
COMMANDS = {
    "advise": ("advising", "Say what is wrong with the cluster, and what the advised policy would fix."),
    "run": ("operating", "Run the operator."),
    "plan": ("planning", "Show what one cycle would do."),
    "simulate": ("simulating", "Show what a policy would do to the cluster in the end."),
    "explain": ("planning", "Say why a pod is Pending, moved or left, or what happens to a node."),
    "drain": ("draining", "Empty nodes, starting each new pod before its old one stops."),
    "validate": ("policies", "Check a policy."),
    "convert": ("policies", "Print a policy as our resource, and say what will differ."),
    "pause": ("pausing", "Stop every policy now."),
    "resume": ("pausing", "End a pause."),
    "cleanup": ("operating", "Take back our taints, deletion costs and detached pods."),
    "snapshot": ("planning", "Write the cluster's state for --snapshot."),
    "demo": ("main", "Show the whole story on a local control plane."),
}
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


class _Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, (_, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        assert name is not None
        alone = typer.Typer(**_PLAIN)
        alone.command()(getattr(import_module(f"{__package__}.{COMMANDS[name][0]}"), name))
        return name, typer.main.get_command(alone), rest


app = typer.Typer(cls=_Commands, no_args_is_help=True, **_PLAIN)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Evicts badly placed pods, where the scheduler will place them better."""


def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Keep the sandbox running, and print its kubeconfig.")] = False,
) -> None:
    """Show the whole story on a local control plane."""
    if not find_spec("rattler"):
        raise Failure("the demo needs the sandbox extra: install descheduler-operator[sandbox]")
    from descheduler_operator.cli.demo import show

    show(keep=keep)


def main() -> None:
    try:
        app()
    except BadInput as error:
        for message in error.args:
            tell("error", message)
        sys.exit(2)
    except (Failure, OSError) as error:
        for line in str(error).splitlines():
            tell("error", line)
        sys.exit(1)
