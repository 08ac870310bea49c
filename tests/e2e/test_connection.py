"""Given the same files, kubectl, our own client and Kopf must reach the same server as the same user."""

import asyncio
import base64
import json
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import pytest
from kubernetes_asyncio.config import incluster_config

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.kube.api import Api, ApiError, Target
from descheduler_operator.kube.kopf_login import kopf_login
from descheduler_operator.sandbox.programs import path_of
from tests.support.command import run_command
from tests.support.connecting import NOT_EXEMPT, Scene
from tests.support.witness import Certificate


def bearer(token):
    return (("authorization", f"Bearer {token}"),)


def encoded(path):
    return base64.encodebytes(path.read_bytes()).decode()


@pytest.fixture
def scene(tmp_path, monkeypatch):
    path_of("kubectl")  # installed while the machine's own proxy is still set
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with ExitStack() as stack:
        yield Scene(tmp_path, stack)


def test_the_first_file_with_a_current_context_wins_and_empty_or_missing_files_are_passed_over(scene):
    (empty := scene.folder / "empty").touch()
    (comment := scene.folder / "comment").write_text("# nothing yet\n")
    undecided = scene.write("undecided", "b", context="spare", current=False)
    first, last = scene.write("first", "a", context="one"), scene.write("last", "b", context="two")
    scene.use(empty, "", scene.folder / "missing", comment, undecided, first, last, first)
    assert scene.agreed()["a"].identity == bearer("for-a")


def test_the_first_entry_of_a_name_is_taken_whole(scene):
    scene.use(scene.write("first", "a"), scene.write("last", "b", user={"token": "other", "as": "someone"}))
    assert scene.agreed()["a"].identity == bearer("for-a")


def test_paths_are_relative_to_the_file_that_holds_them(scene):
    Certificate(scene.folder, "alice", scene.root)
    (scene.folder / "token").write_text("from-file\n")
    user = {"tokenFile": "../token", "client-certificate": "../alice.crt", "client-key": "../alice.key"}
    scene.use(scene.write("inner/config", user=user, cluster={"certificate-authority": "../root.crt"}))
    visit = scene.agreed()["a"]
    assert (visit.identity, visit.certificate) == (bearer("from-file"), "alice")


def test_embedded_certificates_in_a_file_saved_on_windows(scene):
    alice = Certificate(scene.folder, "alice", scene.root)
    file = scene.write(
        user={"client-certificate-data": encoded(alice.file), "client-key-data": encoded(alice.key), "token": None},
        cluster={"certificate-authority": "", "certificate-authority-data": encoded(scene.root.file)},
    )
    file.write_text(file.read_text(), "utf-16", newline="\r\n")
    assert scene.agreed()["a"].certificate == "alice"


def test_which_credentials_win(scene):
    (scene.folder / "token").write_text("from-file")
    scene.write(user={"token": "written", "tokenFile": "token"})
    assert scene.agreed()["a"].identity == bearer("from-file")
    scene.write(user={"token": "written"} | scene.plugin({"token": "from-plugin"}))
    assert scene.agreed()["a"].identity == bearer("written")
    scene.write(user={"username": "alice", "password": "pässword"})
    assert scene.agreed()["a"].identity[0][1].startswith("Basic ")


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_no_credentials_go_over_plain_http(scene, scheme):
    scene.write(user={"token": "t", "as": "alice"}, cluster={"server": f"{scheme}127.0.0.1:{scene.ports['plain']}"})
    assert scene.agreed()["plain"].identity == (("impersonate-user", "alice"),)


def test_an_oidc_token_that_has_not_expired(scene):
    token = "e30." + base64.b64encode(b'{"exp": 4000000000}  ').decode() + ".c2ln"
    settings = {"id-token": token, "client-id": "us", "idp-issuer-url": f"https://127.0.0.1:{scene.ports['b']}"}
    scene.write(user={"auth-provider": {"name": "oidc", "config": settings}})
    assert scene.agreed()["a"].identity == bearer(token)


def test_impersonation(scene):
    extra = {"example.com/scopes": ["view", "edit"]}
    scene.write(user={"token": "t", "as": "alice", "as-uid": "7", "as-groups": ["p", "q"], "as-user-extra": extra})
    assert len(scene.agreed()["a"].identity) == 7


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"user": {"token": "t", "as-groups": ["team"]}}, "need a user in `as`"),
        ({"user": {"token": "t", "username": "u", "password": "p"}}, "are both set"),
        ({"user": {"client-certificate": "a.crt"}}, "needs a client-key"),
        ({"user": {"tokenFile": "absent"}}, "absent: No such file"),
        ({"user": {"token": 7}}, "Expected `str`"),
        ({"user": {"auth-provider": {"name": "gcp"}}}, "use an exec plugin"),
        ({"cluster": {"insecure-skip-tls-verify": True}}, "are both set"),
        ({"cluster": {"certificate-authority": "absent"}}, "cannot use the certificates"),
        ({"cluster": {"certificate-authority": "b.crt"}}, "certificate verify failed"),
        ({"cluster": {"server": "https://127.0.0.1:port"}}, "not an http or https address"),
        ({"server": "named"}, "mismatch"),
    ],
)
def test_what_kubectl_refuses_we_refuse_with_the_cause(scene, settings, words):
    scene.write(**settings)
    assert words in scene.both_refuse()


def test_a_broken_file_is_refused_without_quoting_it(scene):
    (broken := scene.folder / "broken").write_text("users: [{token: hunter2")
    scene.use(scene.write(), broken)
    assert scene.both_refuse().endswith(f"{broken} is not valid YAML")


def test_tls_server_name_directly_and_through_a_proxy(scene):
    scene.write(server="named", cluster={"tls-server-name": "inner.example.test"})
    assert set(scene.agreed()) == {"named"}
    proxy = f"http://alice:p%40ss@{scene.proxy_to('named')}"
    scene.write(server="named", cluster={"tls-server-name": "inner.example.test", "proxy-url": proxy})
    assert scene.agreed()["proxy"].identity == ("Basic " + base64.b64encode(b"alice:p@ss").decode(),)


def test_no_verification_and_an_authority_that_another_signed(scene):
    scene.write(server="named", cluster={"certificate-authority": None, "insecure-skip-tls-verify": True})
    assert set(scene.agreed()) == {"named"}
    scene.write(server="chained", cluster={"certificate-authority": "authority.crt"})
    assert set(scene.agreed()) == {"chained"}


def test_an_older_authority_is_accepted_where_python_checks_strictly(scene, monkeypatch):
    """Python does so from 3.13. Earlier versions are made to."""
    lenient = ssl.create_default_context

    def strict(*arguments, **settings):
        context = lenient(*arguments, **settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    if sys.version_info < (3, 13):
        monkeypatch.setattr(ssl, "create_default_context", strict)

    async def ask_with_pythons_defaults():
        async with aiohttp.ClientSession() as session:
            trust = ssl.create_default_context(cafile=scene.root.file)
            await session.get(f"https://127.0.0.1:{scene.ports['a']}", ssl=trust)

    with pytest.raises(aiohttp.ClientConnectorCertificateError, match="Missing Authority Key Identifier"):
        asyncio.run(ask_with_pythons_defaults())
    scene.write()
    assert set(scene.agreed()) == {"a"}


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("127.0.0.1", "", False),
        (NOT_EXEMPT, "", True),
        (NOT_EXEMPT, "example.test, 0.0.0.0/8", False),
        (NOT_EXEMPT, "10.0.0.0/8,0.0", True),
        (NOT_EXEMPT, "0.0.0.0:{port}", False),
        (NOT_EXEMPT, "0.0.0.0:1", True),
        (NOT_EXEMPT, "other,*", False),
        ("api.example.test", "ample.test,.api.example.test,example.test:1", True),
    ],
)
def test_the_environments_proxy(scene, monkeypatch, host, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", scene.proxy_to("a"))
    monkeypatch.setenv("https_proxy", scene.proxy_to("b"))
    monkeypatch.setenv("no_proxy", no_proxy.format(port=scene.ports["a"]))
    scene.write(host=host)
    assert set(scene.agreed()) == ({"a", "proxy"} if proxied else {"a"})


def test_proxy_url_wins_over_the_environment(scene, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", scene.proxy_to("b"))
    monkeypatch.setenv("NO_PROXY", "*")
    scene.write(cluster={"proxy-url": f"http://{scene.proxy_to('a')}"})
    assert set(scene.agreed()) == {"a", "proxy"}


def test_a_socks_proxy_gets_a_message(scene):
    done = run_command("pause", "--kubeconfig", scene.write(cluster={"proxy-url": f"socks5://{scene.proxy_to('a')}"}))
    assert (done.returncode, scene.taken()) == (2, set()) and "socks5 proxies are not supported" in done.stderr


@pytest.mark.parametrize("content", [b"machine 127.0.0.1 login alice password secret", b"\xff\xfe", None])
def test_netrc_plays_no_part(scene, monkeypatch, content):
    netrc = scene.folder / ".netrc"
    netrc.mkdir() if content is None else netrc.write_bytes(content)
    monkeypatch.setenv("NETRC", str(netrc))
    scene.write()
    assert scene.agreed()["a"].identity == bearer("for-a")


def test_an_exec_plugin_beside_the_file_gets_what_kubectl_gives_it(scene):
    log = scene.folder / "calls"
    settings = {"args": ["one two"], "env": [{"name": "TEAM", "value": "blue"}], "provideClusterInfo": True}
    user = scene.plugin({"token": "minted"}, f'echo "$1|$TEAM|"$KUBERNETES_EXEC_INFO >> {log}', **settings)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    scene.write(user=user, cluster={"extensions": [extension]})
    assert scene.agreed()["a"].identity == bearer("minted")
    calls = [(*line.split("|")[:2], json.loads(line.split("|")[2])) for line in log.read_text().splitlines()]
    assert calls == [("one two", "blue", calls[0][2])] * 3


def test_an_exec_plugins_certificate(scene):
    alice = Certificate(scene.folder, "alice", scene.root)
    status = {"clientCertificateData": alice.file.read_text(), "clientKeyData": alice.key.read_text()}
    scene.write(user=scene.plugin(status))
    assert scene.agreed()["a"].certificate == "alice"


@pytest.mark.parametrize(
    ("before", "settings", "words", "code"),
    [
        ("echo 'Open the login page' >&2", {}, "Open the login page", 0),
        ("echo 'Your session has ended' >&2; exit 3", {}, "Your session has ended", 2),
        ("", {"command": "absent-login", "installHint": "Install the login tool"}, "Install the login tool", 2),
    ],
)
def test_an_exec_plugins_words_reach_the_user(scene, before, settings, words, code):
    scene.write(user=scene.plugin({"token": "minted"}, before, **settings))
    done = run_command("cleanup")
    assert words in scene.kubectl().stderr and words in done.stderr
    assert done.returncode == code


def renewing(scene, change, *, refused=True):
    """The last visit of a connection that was made before the change."""

    async def work():
        async with Api.connect(Target()) as api:
            await api.call("GET", "/version")
            change()
            if refused:
                api.connection.refused()
            with suppress(ApiError):
                await api.call("GET", "/version")

    asyncio.run(work())
    return scene.visits[-1]


def test_renewed_credentials_stay_with_the_cluster_that_we_started_on(scene):
    scene.use(scene.write("first", "a", context="one"), scene.write("last", "b", context="two"))

    def switch():
        scene.write("first", "a", context="one", user={"token": "new-login"})
        subprocess.run([path_of("kubectl"), "config", "use-context", "two"], check=True, capture_output=True)

    visit = renewing(scene, switch)
    assert (visit.server, visit.identity) == ("a", bearer("new-login"))
    scene.taken()
    assert set(scene.agreed()) == {"b"}


@pytest.mark.parametrize("change", [lambda scene: scene.write(server="b"), lambda scene: Path.unlink(scene.write())])
def test_a_context_that_is_given_to_another_cluster_or_deleted_changes_nothing(scene, change):
    scene.write()
    visit = renewing(scene, lambda: change(scene))
    assert (len(scene.visits), visit.server, visit.identity) == (2, "a", bearer("for-a"))


def test_a_plugin_runs_again_only_once_its_credentials_expire(scene):
    def login(name, year):
        made = Certificate(scene.folder, name, scene.root)
        status = {"clientCertificateData": made.file.read_text(), "clientKeyData": made.key.read_text()}
        return scene.plugin(status | {"expirationTimestamp": f"{year}-01-01T00:00:00Z"})

    for year, expected in ((2200, "alice"), (2001, "bob")):
        scene.write(user=login("alice", year))
        assert renewing(scene, lambda: login("bob", 2200), refused=False).certificate == expected


def test_kopfs_session_gets_new_credentials_after_a_refusal(scene):
    scene.write(user={"token": "expired"})

    async def work():
        async with Api.connect(Target()) as api:
            login = kopf_login(api)
            scene.write()
            async with login.aiohttp_session as session:
                return [(await session.get(f"{login.server}/version")).status for _ in range(2)]

    assert asyncio.run(work()) == [401, 200]


def test_in_a_pod_the_service_account_is_used_unless_a_context_is_set(scene, monkeypatch):
    (token := scene.folder / "token").write_text("mounted")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(scene.root.file))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(scene.ports["b"]))
    with pytest.raises(BadInput, match="no ServiceAccount token"):
        Target().find()
    token.with_name("namespace").write_text("ops\n")
    assert Target().find().namespace == "ops"
    visit = renewing(scene, lambda: token.write_text("rotated"))
    assert (visit.server, visit.identity) == ("b", bearer("rotated"))
    with pytest.raises(BadInput, match="no context prod"):
        Target(context="prod").find()
    scene.write()
    assert renewing(scene, lambda: None).server == "a"
