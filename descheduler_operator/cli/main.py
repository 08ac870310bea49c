"""The command line. Exit codes: 0 done, 2 bad input, 1 anything else."""

import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from descheduler_operator import __version__
from descheduler_operator.cli import operating, planning, policies
from descheduler_operator.cli.terminal import tell
from descheduler_operator.cluster.errors import BadInput, Failure

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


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
    if not (find_spec("rattler") and find_spec("cryptography")):
        raise Failure("the demo needs the sandbox extra: install descheduler-operator[sandbox]")
    from descheduler_operator.cli.demo import show

    show(keep=keep)


for _command in (
    operating.run,
    planning.plan,
    planning.explain,
    policies.validate,
    policies.convert,
    operating.pause,
    operating.resume,
    operating.cleanup,
    planning.snapshot,
    demo,
):
    app.command()(_command)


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
