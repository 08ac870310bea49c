"""Kubeconfig files and the servers that they name, for kubectl, our own client and Kopf to try in turn."""

import asyncio
import json
import os
import subprocess

import pytest
import yaml

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.kube.api import Api, ApiError, Target
from descheduler_operator.kube.kopf_login import kopf_login
from descheduler_operator.sandbox.programs import path_of
from tests.support.witness import Certificate, tunnel, witness

_V1 = "client.authentication.k8s.io/v1"
# The proxy rules exempt 127.0.0.0/8 but not this address, which also leads to our own loopback server.
NOT_EXEMPT = "0.0.0.0"


class Scene:
    def __init__(self, folder, stack):
        self.folder, self.visits = folder, []
        self.root = Certificate(folder, "root")
        self.authority = Certificate(folder, "authority", self.root)
        hosts = ("127.0.0.1", NOT_EXEMPT, "api.example.test")
        serving = {
            "a": Certificate(folder, "a", self.root, hosts),
            "b": Certificate(folder, "b", self.root, hosts),
            "named": Certificate(folder, "named", self.root, ["inner.example.test"]),
            "chained": Certificate(folder, "chained", self.authority, hosts),
            "plain": None,
        }
        self.ports = {
            name: stack.enter_context(witness(name, self.visits, certificate, self.root))
            for name, certificate in serving.items()
        }
        self.proxy_to = lambda name: f"127.0.0.1:{stack.enter_context(tunnel(self.ports[name], self.visits))}"

    def write(self, file="config", server="a", *, context="main", current=True, host="127.0.0.1", cluster=(), **user):
        path = self.folder / file
        path.parent.mkdir(exist_ok=True)
        address = {"server": f"https://{host}:{self.ports[server]}", "certificate-authority": str(self.root.file)}
        config = {
            "clusters": [{"name": context, "cluster": address | dict(cluster)}],
            "users": [{"name": context, "user": user.get("user", {"token": f"for-{server}"})}],
            "contexts": [{"name": context, "context": {"cluster": context, "user": context}}],
            "current-context": context if current else "",
        }
        path.write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "Config"} | config))
        return path

    def plugin(self, status, before="", **settings):
        reply = json.dumps({"apiVersion": _V1, "kind": "ExecCredential", "status": status})
        (script := self.folder / "login.sh").write_text(f"#!/bin/sh\n{before}\ncat <<'END'\n{reply}\nEND\n")
        script.chmod(0o755)
        return {"exec": {"apiVersion": _V1, "command": "./login.sh", "interactiveMode": "Never"} | settings}

    def use(self, *files):
        os.environ["KUBECONFIG"] = os.pathsep.join(map(str, files))

    def kubectl(self):
        command = [path_of("kubectl"), "get", "--raw", "/version", f"--cache-dir={self.folder / 'cache'}"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)

    def taken(self):
        visits, self.visits[:] = set(self.visits), []
        return visits

    def agreed(self):
        """What the servers saw of kubectl, once they have seen the same of us and of Kopf."""
        done = self.kubectl()
        assert done.returncode == 0, done.stderr
        theirs = self.taken()
        for ask in (_ask_as_us, _ask_as_kopf):
            asyncio.run(ask())
            assert self.taken() == theirs
        return {visit.server: visit for visit in theirs}

    def both_refuse(self):
        """Our message."""
        assert self.kubectl().returncode == 1
        with pytest.raises((BadInput, ApiError)) as refusal:
            asyncio.run(_ask_as_us())
        assert not self.taken()
        return str(refusal.value)


async def _ask_as_us():
    async with Api.connect(Target()) as api:
        await api.call("GET", "/version")


async def _ask_as_kopf():
    async with Api.connect(Target()) as api:
        login = kopf_login(api)
        async with login.aiohttp_session as session:
            await session.get(f"{login.server}/version", raise_for_status=True)
