"""The control plane's programs read their certificate from files."""

from pathlib import Path

from descheduler_operator.kube.tls import new_certificate_and_key


def write_certificate(certificate_file: Path, key_file: Path) -> None:
    certificate, key = new_certificate_and_key()
    certificate_file.write_bytes(certificate)
    key_file.write_bytes(key)
