"""The certificate with which we serve probes and metrics over HTTPS."""

import logging
import os
import ssl
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from descheduler_operator.cluster.errors import BadInput

log = logging.getLogger(__name__)

# By Go's names. Nothing older than 1.2 is served, whatever is asked.
VERSIONS = {
    **dict.fromkeys(("VersionTLS10", "VersionTLS11", "VersionTLS12"), ssl.TLSVersion.TLSv1_2),
    "VersionTLS13": ssl.TLSVersion.TLSv1_3,
}


def from_files(certificate: str, key: str, least: ssl.TLSVersion) -> ssl.SSLContext:
    """The files are read again when they change, as they do when cert-manager renews them."""

    @lru_cache(maxsize=1)
    def as_of(*_changed: int) -> ssl.SSLContext:
        return _context(certificate, key, least)

    def use_the_latest(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        try:
            connection.context = as_of(*(Path(name).stat().st_mtime_ns for name in (certificate, key)))
        except OSError as error:
            log.warning("Cannot read the TLS files again", extra={"error": str(error)})

    try:
        context = _context(certificate, key, least)
    except OSError as error:
        raise BadInput(f"cannot use {certificate} and {key} as a PEM certificate and its key: {error}") from error
    context.sni_callback = use_the_latest
    return context


def self_signed(least: ssl.TLSVersion) -> ssl.SSLContext:
    pem = b"".join(new_certificate_and_key())
    # The ssl module reads a key only from a file, and a pod may have nowhere to write one.
    if sys.platform == "linux":
        with os.fdopen(os.memfd_create("tls"), "wb", buffering=0) as in_memory:
            in_memory.write(pem)
            return _context(f"/proc/self/fd/{in_memory.fileno()}", None, least)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "tls.pem").write_bytes(pem)
        return _context(str(file), None, least)


def _context(certificate: str, key: str | None, least: ssl.TLSVersion) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = least
    context.load_cert_chain(certificate, key, password="")  # without a password, an encrypted key would prompt
    return context


def new_certificate_and_key() -> tuple[bytes, bytes]:
    """In PEM, for loopback. It is its own authority, with the extensions that a strict client asks of one."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    hosts = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))])
    usage = x509.KeyUsage(
        digital_signature=True, key_cert_sign=True, content_commitment=False, key_encipherment=False,
        data_encipherment=False, key_agreement=False, crl_sign=False, encipher_only=False, decipher_only=False,
    )  # fmt: skip
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=365))
        .add_extension(hosts, critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    return certificate.public_bytes(pem), private
