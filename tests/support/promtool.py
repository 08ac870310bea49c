"""promtool, which conda-forge's Prometheus lacks. Debian's is unpacked into the cache, with no need for root."""

import shutil
import subprocess

import pytest

from descheduler_operator.sandbox.programs import installed

# Newer releases of Debian give it a package of its own.
_PACKAGES = "?or(?exact-name(promtool),?exact-name(prometheus))"


def _unpack(prefix):
    (prefix / "lists/partial").mkdir(parents=True, exist_ok=True)
    apt = ["apt-get", "--quiet", "-o", f"Dir::State::Lists={prefix / 'lists'}", "-o", f"Dir::Cache={prefix}"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "download", _PACKAGES], cwd=prefix, check=True)
    for package in prefix.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, prefix], check=True)


def promtool(*arguments):
    if not (shutil.which("promtool") or shutil.which("apt-get")):
        pytest.skip("THE ALERTS WERE NOT TESTED: put promtool on the PATH.")
    program = shutil.which("promtool") or installed("promtool", _unpack) / "usr/bin/promtool"
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
