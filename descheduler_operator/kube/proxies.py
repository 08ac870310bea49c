"""Chooses the proxy as Go programs do. Python's own rules know no CIDRs, and would send loopback to the proxy."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

from descheduler_operator.cluster.errors import BadInput

_PORTS = {"http": 80, "https": 443}


def choose(server: str, proxy_url: str, environment: Mapping[str, str]) -> str | None:
    """The kubeconfig's proxy-url is always used. The environment's proxy is used unless NO_PROXY exempts the server."""

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    url = urlsplit(server)
    proxy = proxy_url or ("" if _is_exempt(url, variable("no_proxy")) else variable(f"{url.scheme}_proxy"))
    if not proxy:
        return None
    scheme, _, address = proxy.rpartition("://")
    if scheme and scheme not in _PORTS:
        raise BadInput(
            f"{scheme} proxies are not supported; use an http or https proxy, "
            "or run `kubectl proxy` and give its address as the server"
        )
    return f"{scheme or 'http'}://{address}"


def _is_exempt(url: SplitResult, no_proxy: str) -> bool:
    host, port = url.hostname or "", url.port or _PORTS[url.scheme]
    entries = [entry.strip() for entry in no_proxy.lower().split(",")]
    if host == "localhost" or "*" in entries:
        return True
    return any(_matches(entry, host, port) for entry in ["127.0.0.0/8", "::1", *filter(None, entries)])


def _matches(entry: str, host: str, port: int) -> bool:
    name = entry.removesuffix(f":{port}").strip("[]")
    try:
        address = ip_address(host)
    except ValueError:
        # example.com covers itself and its subdomains; .example.com and *.example.com, only the subdomains.
        return host == name or host.endswith("." + name.removeprefix("*.").removeprefix("."))
    try:
        return address in ip_network(name, strict=False)
    except ValueError:
        return False
