"""A watch that hands over the API server's own JSON, so that nothing here rests on the operator's code."""

import http.client
import json
import socket
import threading
from contextlib import contextmanager, suppress


@contextmanager
def watching(plane, path, note):
    """Calls `note(object, is_gone)` on a thread of its own, for every change from now on."""
    token = json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]
    version = plane.client.call("GET", path)["metadata"]["resourceVersion"]
    connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=plane.client.trust)
    connection.request("GET", f"{path}?watch=1&resourceVersion={version}", None, {"Authorization": f"Bearer {token}"})

    def read():
        with suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
            for event in map(json.loads, connection.getresponse()):
                note(event["object"], event["type"] == "DELETED")

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    try:
        yield
        assert thread.is_alive(), f"the watch of {path} ended early, so changes were missed"
    finally:
        with suppress(OSError):
            socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)
        thread.join()
        connection.close()
