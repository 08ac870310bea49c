"""`pause` and `resume`."""

import asyncio
import math
import time
from typing import Annotated

from typer import Option

from descheduler_operator.cli import options
from descheduler_operator.cli.messages import printable, tell
from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import BadInput, Failure
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.kube import installations
from descheduler_operator.kube import pause as pauses
from descheduler_operator.kube.api import Api, ApiError, Target
from descheduler_operator.kube.installations import Installations

_ACKNOWLEDGEMENT_SECONDS = 10


async def _operators(api: Api, given: str | None) -> Installations:
    """A user who may not look for the operator is taken at their word, or at their context's."""
    found = await installations.find(api, given)
    if not given and not found.namespaces and not found.certain:
        given = api.namespace
        tell("warning", f"you may not look in every namespace, so using {given}; --namespace names another")
        found = await installations.find(api, given)
    if found.namespaces:
        return Installations(found.namespaces, certain=True)
    return Installations([given], certain=False) if given and not found.certain else found


def _not_installed(api: Api, given: str | None) -> Failure:
    where = f"the namespace {given} of {api.cluster}" if given else api.cluster
    return Failure(
        f"nothing was paused: no operator is installed in {where}\n"
        "`pause` stops the whole operator, and --namespace says where that runs; without it, the operator is found\n"
        f"to protect one namespace: kubectl annotate namespace {given or 'NAME'} {names.DO_NOT_EVICT}=true"
    )


async def _confirm(api: Api, namespace: str, standing: pauses.Pause, *, installed: bool) -> None:
    try:
        if await pauses.is_acknowledged(api, namespace, standing, _ACKNOWLEDGEMENT_SECONDS):
            print(f"The operator in {namespace} has acknowledged: it has stopped evicting, and lifted its taints.")
            return
        doubt = f"the operator in {namespace} has not acknowledged the pause within {_ACKNOWLEDGEMENT_SECONDS} s"
    except ApiError as error:
        doubt = f"cannot tell whether the operator in {namespace} has acknowledged the pause ({error})"
    if not installed:
        raise Failure(f"{doubt}, and you may not see whether one is installed there\nthe pause is kept until it ends")
    tell("warning", f"{doubt}. It may be down, or lack the right to read the pause. The pause is kept.")


def pause(
    duration: Annotated[str | None, Option("--for", help="Such as 30m or 2h. By default, until `resume`.")] = None,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.KubeContext = None,
) -> None:
    """Stop every policy now, and lift our taints."""
    try:
        length = math.inf if duration is None else seconds(duration)
    except ValueError as error:
        raise BadInput(f"--for: {error}") from error
    if not length:
        raise BadInput("--for: a pause of no length would stop nothing; `resume` ends a pause")

    async def work() -> None:
        async with Api.connect(Target(kubeconfig, context)) as api:
            operators, by = await asyncio.gather(_operators(api, namespace), pauses.who_am_i(api))
            if not operators.namespaces:
                raise _not_installed(api, namespace)
            until = length if duration is None else math.ceil(time.time() + length)
            written = {name: await pauses.begin(api, name, until, by) for name in operators.namespaces}
            print(printable(f"Cluster: {api.cluster}"))
            for name, standing in written.items():
                print(printable(f"Paused the operator in {name} {standing}."), flush=True)
                if standing.until > until:
                    tell(
                        "note",
                        "That pause was there already, and is longer than yours, so it stands. `resume` ends it.",
                    )
            for name, standing in written.items():
                await _confirm(api, name, standing, installed=operators.certain)

    asyncio.run(work())


def resume(
    namespace: options.Namespace = None, kubeconfig: options.Kubeconfig = None, context: options.KubeContext = None
) -> None:
    """End a pause."""

    async def work() -> None:
        async with Api.connect(Target(kubeconfig, context)) as api:
            found = [namespace] if namespace else (await _operators(api, None)).namespaces
            print(printable(f"Cluster: {api.cluster}"))
            # A pause can outlive its operator.
            for name in found or [api.namespace]:
                ended = await pauses.end(api, name)
                resumed = f"Resumed the operator in {name}, which was paused {ended}."
                print(printable(resumed if ended else f"The operator in {name} was not paused."))

    asyncio.run(work())
