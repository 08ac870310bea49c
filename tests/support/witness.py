"""Loopback servers that note how a client reached them, to compare our connection with kubectl's."""

import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificate:
    """Without key identifiers or key usage, as an older EKS cluster's are."""

    def __init__(self, folder, name, signer=None, hosts=()):
        self.private, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer = signer or self
        builder = (
            x509.CertificateBuilder(signer.subject, self.subject, self.private.public_key(), 1)
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(ca=not hosts, path_length=None), critical=True)
        )
        if hosts:
            listed = [x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host) for host in hosts]
            builder = builder.add_extension(x509.SubjectAlternativeName(listed), critical=False)
        pem, self.file, self.key = serialization.Encoding.PEM, folder / f"{name}.crt", folder / f"{name}.key"
        self.file.write_bytes(builder.sign(signer.private, hashes.SHA256()).public_bytes(pem))
        self.key.write_bytes(
            self.private.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )


@dataclass(frozen=True)
class Visit:
    server: str
    path: str
    identity: tuple  # the Authorization and Impersonate-* headers
    certificate: str | None


@contextmanager
def _serving(handler, context=None):
    handler.log_message = lambda *_: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def witness(name, visits, certificate=None, authority=None):
    """Appends to `visits`, and refuses the token `expired`. Without a certificate, it speaks plain HTTP."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            peer = self.connection.getpeercert() if certificate else None
            headers = [(key.lower(), value) for key, value in self.headers.items()]
            identity = sorted(pair for pair in headers if pair[0].startswith(("authorization", "impersonate-")))
            visits.append(Visit(name, self.path.split("?")[0], tuple(identity), peer and peer["subject"][0][0][1]))
            self.send_response(401 if self.headers["Authorization"] == "Bearer expired" else 200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    if not certificate:
        return _serving(Handler)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.file)
    context.verify_mode, context.verify_flags = ssl.CERT_OPTIONAL, ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_cert_chain(certificate.file, certificate.key)
    return _serving(Handler, context)


def tunnel(port, visits):
    """A proxy that leads to this loopback port, whatever host it is asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            login = self.headers["Proxy-Authorization"]
            visits.append(Visit("proxy", self.path, (login,) if login else (), None))
            self.send_response(200)
            self.end_headers()
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                other = {far: self.connection, self.connection: far}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    return _serving(Handler)
