"""Finds the real programs, and installs them from conda-forge on first use."""

import asyncio
import fcntl
import os
import platform
from pathlib import Path

import rattler

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import Failure

_CONTROL_PLANE = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
_PACKAGES = {
    **dict.fromkeys(("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"), _CONTROL_PLANE),
    "prometheus": ("prometheus",),
    "helm": ("kubernetes-helm",),
}


class SandboxError(Failure):
    pass


def available() -> bool:
    return "KUBEBUILDER_ASSETS" in os.environ or (platform.system(), platform.machine()) == ("Linux", "x86_64")


def path_of(program: str) -> Path:
    if (assets := os.environ.get("KUBEBUILDER_ASSETS")) and (Path(assets) / program).exists():
        return Path(assets) / program
    packages = _PACKAGES[program]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / names.PRODUCT
    prefix = cache / packages[0].replace("=", "-")
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            asyncio.run(_install(packages, prefix, cache / "downloads"))
            (prefix / "complete").touch()
    return prefix / "bin" / program


async def _install(packages: tuple[str, ...], prefix: Path, downloads: Path) -> None:
    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        advice = "Set KUBEBUILDER_ASSETS to a folder that holds the programs."
        raise SandboxError(f"cannot install {', '.join(packages)} from conda-forge: {error}. {advice}") from error
