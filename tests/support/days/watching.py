"""A watch that hands over the API server's own JSON, so that nothing here rests on the operator's code."""

import http.client
import json
import threading
from contextlib import closing, contextmanager

_SECONDS_A_WATCH = 2  # so it stops soon after it is told to


@contextmanager
def watching(plane, path, note):
    """Calls `note(object, is_gone)` on a thread of its own, for every change from now on."""
    token = json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]
    stop, headers = threading.Event(), {"Authorization": f"Bearer {token}"}

    def read(version):
        """Each watch goes on where the last one ended, for the server also ends one whose reader falls behind."""
        with closing(http.client.HTTPSConnection("127.0.0.1", plane.port, context=plane.client.trust)) as connection:
            while not stop.is_set():
                query = f"watch=1&timeoutSeconds={_SECONDS_A_WATCH}&resourceVersion={version}"
                connection.request("GET", f"{path}?{query}", None, headers)
                for event in map(json.loads, connection.getresponse()):
                    assert event["type"] != "ERROR", event
                    version = event["object"]["metadata"]["resourceVersion"]
                    note(event["object"], event["type"] == "DELETED")

    thread = threading.Thread(target=read, args=[plane.client.call("GET", path)["metadata"]["resourceVersion"]])
    thread.start()
    try:
        yield
        assert thread.is_alive(), f"the watch of {path} ended early, so changes were missed"
    finally:
        stop.set()
        thread.join()
