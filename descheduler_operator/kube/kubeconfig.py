"""Finds the cluster and the user in kubeconfig files, by kubectl's rules."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml
from kubernetes_asyncio.config import incluster_config

from descheduler_operator.cluster.errors import BadInput

_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class _Section(msgspec.Struct, rename="kebab", frozen=True):
    pass


class Extension(_Section, frozen=True):
    name: str
    extension: Any = None


class Cluster(_Section, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(_Section, frozen=True):
    name: str
    value: str = ""


class Plugin(_Section, rename="camel", frozen=True):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class AuthProvider(_Section, frozen=True):
    name: str
    config: dict[str, str] = {}


class User(_Section, frozen=True):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)


class _Context(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = "default"


class _Entry(_Section, frozen=True):
    name: str = ""
    cluster: dict[str, Any] = {}
    context: dict[str, Any] = {}
    user: dict[str, Any] = {}


class _File(_Section, frozen=True):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()


@dataclass(frozen=True)
class Access:
    """One context, looked up. `context` is None for the pod's own ServiceAccount."""

    context: str | None
    cluster: Cluster
    user: User
    namespace: str

    @property
    def server(self) -> str:
        written = self.cluster.server.rstrip("/")
        return written if "://" in written else f"http://{written}"


@dataclass(frozen=True)
class Target:
    """Which cluster: the values of --kubeconfig and --context."""

    kubeconfig: str | None = None
    context: str | None = None

    @property
    def files(self) -> str:
        return self.kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")

    def find(self) -> Access:
        try:
            return self._find()
        except ValueError as error:
            raise BadInput(f"cannot find a cluster in {self.files}: {error}") from None

    def _find(self) -> Access:
        listed = [Path(name) for name in self.files.split(os.pathsep) if name and Path(name).exists()]
        files = {path: _read(path) for path in ([Path(self.kubeconfig)] if self.kubeconfig else listed)}
        name = self.context or next((file.current_context for file in files.values() if file.current_context), "")
        if not name:
            if os.environ.get(incluster_config.SERVICE_HOST_ENV_NAME) and not self.kubeconfig:
                return _own_account()
            raise ValueError("no current-context is set; choose one with --context" if files else "no such file")
        if (written := _first(files, "context", name)) is None:
            raise ValueError(f"there is no context {name}")
        context = msgspec.convert(written, _Context)
        cluster = msgspec.convert(_first(files, "cluster", context.cluster) or {}, Cluster)
        user = msgspec.convert(_first(files, "user", context.user) or {}, User)
        if not cluster.server:
            raise ValueError(f"the context {name} names the cluster {context.cluster!r}, which has no server")
        _refuse_contradictions(cluster, user)
        if not cluster.server.lower().startswith("https://"):  # credentials never travel in the clear
            user = User(
                as_user=user.as_user, as_uid=user.as_uid, as_groups=user.as_groups, as_user_extra=user.as_user_extra
            )
        return Access(name, cluster, user, context.namespace)


def _without_blanks(value: Any) -> Any:
    """To kubectl, a field that is null or an empty string is not set."""
    if isinstance(value, dict):
        return {key: _without_blanks(entry) for key, entry in value.items() if entry not in (None, "")}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value


def _read(path: Path) -> _File:
    try:
        document = next(yaml.load_all(path.read_bytes(), yaml.CSafeLoader), None)
        return msgspec.convert(_without_blanks(document or {}), _File)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError):  # YAML's own errors quote the file, secrets and all
        raise ValueError(f"{path} is not valid YAML") from None
    except msgspec.ValidationError as error:
        raise ValueError(f"{path} is not a kubeconfig: {error}") from None


def _first(files: dict[Path, _File], section: str, name: str) -> dict[str, Any] | None:
    """The first file that has an entry of this name gives all of it. Its paths are relative to that file."""
    for path, file in files.items():
        found = [getattr(entry, section) for entry in getattr(file, f"{section}s") if entry.name == name]
        if len(found) > 1:
            raise ValueError(f"{path} has the {section} {name} more than once")
        if found:
            fields: dict[str, Any] = found[0]
            folder = path.absolute().parent
            fields |= {key: str(folder / str(fields[key])) for key in _PATH_KEYS if key in fields}
            # Go's base64 passes over line breaks.
            fields |= {key: "".join(str(text).split()) for key, text in fields.items() if str(key).endswith("-data")}
            plugin = fields.get("exec")
            if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):  # a bare name is sought in PATH
                plugin["command"] = str(folder / str(plugin["command"]))
            return fields
    return None


def _refuse_contradictions(cluster: Cluster, user: User) -> None:
    authority = cluster.certificate_authority or cluster.certificate_authority_data
    pairs = {
        "certificate-authority and its -data": (cluster.certificate_authority, cluster.certificate_authority_data),
        "a certificate authority and insecure-skip-tls-verify": (authority, cluster.insecure_skip_tls_verify),
        "client-certificate and its -data": (user.client_certificate, user.client_certificate_data),
        "client-key and its -data": (user.client_key, user.client_key_data),
        "a token and a username or password": (user.token or user.token_file, user.username or user.password),
        "exec and auth-provider": (user.exec, user.auth_provider),
    }
    for names, values in pairs.items():
        if all(values):
            raise ValueError(f"{names} are both set")
    if user.has_certificate and not (user.client_key or user.client_key_data):
        raise ValueError("client-certificate needs a client-key")
    if (user.as_groups or user.as_uid or user.as_user_extra) and not user.as_user:
        raise ValueError("as-groups, as-uid and as-user-extra need a user in `as`")
    if user.auth_provider and user.auth_provider.name != "oidc":
        raise ValueError(f"kubectl no longer has the auth-provider {user.auth_provider.name}; use an exec plugin")


def _own_account() -> Access:
    host = os.environ[incluster_config.SERVICE_HOST_ENV_NAME]
    port = os.environ.get(incluster_config.SERVICE_PORT_ENV_NAME, "443")
    token = Path(incluster_config.SERVICE_TOKEN_FILENAME)
    try:
        namespace = os.environ.get("POD_NAMESPACE") or token.with_name("namespace").read_text().strip()
    except OSError:
        raise ValueError("there is none, and this pod has no ServiceAccount token mounted") from None
    cluster = Cluster(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        certificate_authority=incluster_config.SERVICE_CERT_FILENAME,
    )
    return Access(None, cluster, User(token_file=str(token)), namespace)
