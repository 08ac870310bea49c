"""Finds the real programs, and installs them from conda-forge on first use."""

import asyncio
import fcntl
import os
import platform
import re
from collections.abc import Callable
from pathlib import Path

import rattler

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import Failure

VERSION_VARIABLE = "SANDBOX_KUBERNETES_VERSION"
DEFAULT_VERSION = "1.34"
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
_PACKAGES = {
    "prometheus": ("prometheus",),
    "actionlint": ("actionlint",),
    "helm": ("kubernetes-helm",),
}


class SandboxError(Failure):
    pass


def available() -> bool:
    return "KUBEBUILDER_ASSETS" in os.environ or (platform.system(), platform.machine()) == ("Linux", "x86_64")


def _control_plane_packages() -> tuple[str, ...]:
    version = os.environ.get(VERSION_VARIABLE) or DEFAULT_VERSION
    if not re.fullmatch(r"1\.[0-9]+", version):
        raise SandboxError(f"{VERSION_VARIABLE}: {version!r} is not a minor version such as {DEFAULT_VERSION}")
    return f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd"


def path_of(program: str) -> Path:
    if (assets := os.environ.get("KUBEBUILDER_ASSETS")) and (Path(assets) / program).exists():
        return Path(assets) / program
    packages = _control_plane_packages() if program in _CONTROL_PLANE else _PACKAGES[program]
    name = packages[0].replace("=", "-")
    prefix = installed(name, lambda prefix: asyncio.run(_install(packages, prefix, prefix.with_name("downloads"))))
    return prefix / "bin" / program


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """A folder in the cache, which `install` fills once, however many processes ask at a time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / names.PRODUCT
    prefix = cache / name
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            install(prefix)
            (prefix / "complete").touch()
    return prefix


async def _install(packages: tuple[str, ...], prefix: Path, downloads: Path) -> None:
    try:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=True)
    except Exception as error:  # rattler's errors share no base class
        advice = "Set KUBEBUILDER_ASSETS to a folder that holds the programs."
        raise SandboxError(f"cannot install {', '.join(packages)} from conda-forge: {error}. {advice}") from error
