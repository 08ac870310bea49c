"""A real Prometheus beside the sandbox."""

import json

from descheduler_operator.cluster import names
from descheduler_operator.sandbox.client import get_text
from descheduler_operator.sandbox.processes import free_port
from descheduler_operator.sandbox.programs import path_of


def start_prometheus(plane, targets, rule_files=()):
    """Scrapes every second. `targets` are Prometheus's static_configs. Returns the port."""
    port, every_second = free_port(), {"scrape_interval": "1s", "evaluation_interval": "1s"}
    jobs = [{"job_name": names.PRODUCT, "honor_labels": True, "static_configs": targets}]
    file = plane.folder / "prometheus.json"
    file.write_text(
        json.dumps({"global": every_second, "scrape_configs": jobs, "rule_files": list(map(str, rule_files))})
    )
    storage = f"--storage.tsdb.path={plane.folder / f'prometheus-{port}'}"
    address = f"--web.listen-address=127.0.0.1:{port}"
    process = plane.spawn("prometheus", path_of("prometheus"), f"--config.file={file}", storage, address)
    process.wait_until(lambda: get_text(port, "/-/ready")[0] == 200)
    return port
