"""The connection to one cluster: its TLS, its proxy and who we are there. It never moves to another cluster."""

import asyncio
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import quote

from kubernetes_asyncio import client
from multidict import CIMultiDict
from yarl import URL

from descheduler_operator import __version__
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.kube import credentials, proxies
from descheduler_operator.kube.credentials import Credentials
from descheduler_operator.kube.kubeconfig import Access, Target, User


@contextmanager
def _as_file(data: bytes) -> Iterator[str]:
    """Python's TLS reads keys only from files, so one exists for as long as that takes."""
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield file.name


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


def _shown(server: str) -> str:
    """The address, less any password."""
    with suppress(ValueError):
        url = URL(server)
        if url.host and url.scheme in ("http", "https"):
            return str(url.with_user(None))
    raise BadInput("the kubeconfig's server is not an http or https address")


class Connection:
    def __init__(self, target: Target, access: Access, first: Credentials) -> None:
        self.access, self._target, self._credentials = access, replace(target, context=access.context), first
        who = f"context {access.context}" if access.context else "this pod's cluster"
        self.description = f"{who} at {_shown(access.server)}"
        self._user_on_file = repr(access.user)
        self._renewing = asyncio.Lock()
        self.client = self._new_client(first)

    @classmethod
    async def open(cls, target: Target) -> "Connection":
        access = await asyncio.to_thread(target.find)
        return cls(target, access, await credentials.obtain(access.user, access.cluster))

    def _new_client(self, current: Credentials) -> client.ApiClient:
        cluster = self.access.cluster
        configuration: Any = client.Configuration(host=self.access.server)
        configuration.verify_ssl = not cluster.insecure_skip_tls_verify
        configuration.tls_server_name = cluster.tls_server_name or None
        configuration.proxy = proxies.choose(self.access.server, cluster.proxy_url, os.environ)
        configuration.trust_env = False  # or aiohttp would choose a proxy by its own rules, and read ~/.netrc
        # From Python 3.13, the strict checks refuse the authority of an older EKS cluster.
        configuration.disable_strict_ssl_verification = True
        with ExitStack() as files:
            configuration.ssl_ca_cert = cluster.certificate_authority or None
            if cluster.certificate_authority_data:
                configuration.ssl_ca_cert = files.enter_context(_as_file(cluster.certificate_authority_data))
            if current.certificate_and_key:
                configuration.cert_file = files.enter_context(_as_file(current.certificate_and_key))
            try:
                made: Any = client.ApiClient(configuration)
            except OSError as error:
                raise BadInput(f"cannot use the certificates of {self.description}: {error}") from None
        # kubectl trusts an authority that is itself signed by another. The library has no setting for that.
        made.rest_client.pool_manager.connector._ssl.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return made  # type: ignore[no-any-return]

    async def headers(self) -> CIMultiDict[str]:
        """What every request carries. Raises BadInput when the credentials cannot be renewed."""
        if time.time() > self._credentials.expires:
            async with self._renewing:
                if time.time() > self._credentials.expires:
                    await self._renew()
        headers = CIMultiDict([("User-Agent", f"descheduler-operator/{__version__}")])
        headers.extend(_impersonation(self.access.user))
        if self._credentials.authorization:
            headers["Authorization"] = self._credentials.authorization
        return headers

    def refused(self) -> None:
        """The server answered 401, so the next request gets new credentials."""
        self._credentials = replace(self._credentials, expires=0)

    async def _renew(self) -> None:
        await asyncio.to_thread(self._reread_user)
        renewed = await credentials.obtain(self.access.user, self.access.cluster)
        if renewed.certificate_and_key == self._credentials.certificate_and_key:
            self._credentials = renewed
            return
        # A certificate is shown once for each connection, so the old connections must end.
        former, self.client, self._credentials = self.client, self._new_client(renewed), renewed
        await former.close()

    def _reread_user(self) -> None:
        """Take up a new login in the kubeconfig, unless our context is gone or now means another server."""
        with suppress(BadInput):
            found = self._target.find()
            if found.server == self.access.server and repr(found.user) != self._user_on_file:
                self.access, self._user_on_file = replace(self.access, user=found.user), repr(found.user)
