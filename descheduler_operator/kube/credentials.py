"""Turns a kubeconfig's user into a token or a client certificate."""

import asyncio
import math
import os
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import aiohttp
import msgspec
from kubernetes_asyncio import client, config

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.kube.kubeconfig import AuthProvider, Cluster, Plugin, User

_REREAD_SECONDS = 60
# Long enough to log in through a browser.
_PLUGIN_SECONDS = 300
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Credentials:
    authorization: str | None = field(default=None, repr=False)
    certificate_and_key: bytes = field(default=b"", repr=False)  # in PEM
    expires: float = math.inf


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: _Status


async def obtain(user: User, cluster: Cluster) -> Credentials:
    """A token, password or certificate in the kubeconfig wins over an exec plugin."""
    try:
        if user.exec and not (user.token or user.token_file or user.username or user.has_certificate):
            return await _from_plugin(user.exec, cluster)
        authorization = await _from_oidc(user.auth_provider) if user.auth_provider else _authorization(user)
        return Credentials(authorization, _certificate_and_key(user), time.time() + _REREAD_SECONDS)
    except OSError as error:
        raise BadInput(f"cannot read the credentials in {error.filename}: {error.strerror}") from None


def _bearer(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise BadInput("the token holds a line break or another character that a header cannot carry")
    return f"Bearer {token}"


def _authorization(user: User) -> str | None:
    if user.token_file and (not user.token or Path(user.token_file).exists()):
        return _bearer(Path(user.token_file).read_text("latin-1").strip())
    if user.token:
        return _bearer(user.token)
    return aiohttp.encode_basic_auth(user.username, user.password) if user.username else None


def _certificate_and_key(user: User) -> bytes:
    if not user.has_certificate:
        return b""
    certificate = user.client_certificate_data or Path(user.client_certificate).read_bytes()
    return certificate + b"\n" + (user.client_key_data or Path(user.client_key).read_bytes())


async def _from_oidc(provider: AuthProvider) -> str:
    """The library refreshes an expired token, and keeps the new ones in `provider.config`, not in the file."""
    only_this_user = {
        "current-context": "oidc",
        "contexts": [{"name": "oidc", "context": {"cluster": "oidc", "user": "oidc"}}],
        "clusters": [{"name": "oidc", "cluster": {"server": ""}}],
        "users": [{"name": "oidc", "user": {"auth-provider": {"name": "oidc", "config": provider.config}}}],
    }
    configuration = client.Configuration()
    try:
        await config.load_kube_config_from_dict(only_this_user, client_configuration=configuration)
    except (config.ConfigException, aiohttp.ClientError, ValueError, KeyError) as error:
        raise BadInput(f"cannot get a token from the oidc auth-provider: {error}") from None
    return str(configuration.api_key["BearerToken"])


def _cluster_info(cluster: Cluster) -> dict[str, Any]:
    file = cluster.certificate_authority
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": Path(file).read_bytes() if file else cluster.certificate_authority_data,
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    extension = next((entry.extension for entry in cluster.extensions if entry.name == _PLUGIN_EXTENSION), None)
    return {key: value for key, value in fields.items() if value} | {"config": extension}


async def _run(plugin: Plugin, cluster: Cluster) -> bytes:
    """Its error output is ours, since that is where it asks the user to log in."""
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise BadInput(f"the exec plugin {plugin.command} needs a terminal, and standard input is not one")
    spec = {"interactive": interactive} | ({"cluster": _cluster_info(cluster)} if plugin.provide_cluster_info else {})
    request = msgspec.json.encode({"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec})
    variables = {entry.name: entry.value for entry in plugin.env} | {"KUBERNETES_EXEC_INFO": request.decode()}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=os.environ | variables,
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = filter(str.strip, plugin.install_hint.splitlines())
        raise BadInput(f"cannot run the exec plugin {plugin.command}: {error.strerror}", *hint) from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(), _PLUGIN_SECONDS)
    except TimeoutError:
        raise BadInput(f"the exec plugin {plugin.command} gave no answer in {_PLUGIN_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise BadInput(f"the exec plugin {plugin.command} failed with exit code {process.returncode}")
    return output


async def _from_plugin(plugin: Plugin, cluster: Cluster) -> Credentials:
    try:
        reply = msgspec.json.decode(await _run(plugin, cluster), type=_ExecCredential)
    except msgspec.DecodeError as error:
        raise BadInput(f"the exec plugin {plugin.command} printed no ExecCredential: {error}") from None
    status = reply.status
    if reply.api_version != plugin.api_version:
        raise BadInput(f"the exec plugin {plugin.command} answered in {reply.api_version}, not {plugin.api_version}")
    if not status.token and not (status.client_certificate_data and status.client_key_data):
        raise BadInput(f"the exec plugin {plugin.command} gave neither a token nor a certificate with its key")
    return Credentials(
        _bearer(status.token) if status.token else None,
        f"{status.client_certificate_data}\n{status.client_key_data}".strip().encode(),
        status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf,
    )
