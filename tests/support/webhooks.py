"""An admission webhook for evictions, on loopback."""

import base64
import json
import threading
from contextlib import suppress

from descheduler_operator.kube.api import ApiError
from descheduler_operator.sandbox.processes import wait_for
from descheduler_operator.sandbox.servers import Response, serve
from tests.support.shapes import resource


def intercept_evictions(cluster, review, name="guard.example.test", namespace="default", **settings):
    """`review` takes an AdmissionReview's request, and gives the status of a denial or None. It sees no dry run."""
    was_asked, plane = threading.Event(), cluster.plane

    def answer(request):
        was_asked.set()
        asked = json.loads(request.body)
        denial = None if asked["request"]["dryRun"] else review(asked["request"])
        verdict = {"allowed": False, "status": denial} if denial else {"allowed": True}
        return Response(asked | {"response": {"uid": asked["request"]["uid"], **verdict}})

    port = cluster.stack.enter_context(serve(answer, (plane.certificate, plane.key)))
    trusted = base64.b64encode(plane.certificate.read_bytes()).decode()
    webhook = {
        "name": name,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "NoneOnDryRun",
        "clientConfig": {"url": f"https://127.0.0.1:{port}", "caBundle": trusted},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
        **settings,
    }
    cluster.client.create(
        resource("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[webhook])
    )

    def has_taken_hold():
        probe = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "absent"}}
        with suppress(ApiError):
            cluster.client.call("POST", f"/api/v1/namespaces/{namespace}/pods/absent/eviction?dryRun=All", probe)
        return was_asked.is_set()

    wait_for(has_taken_hold, "the webhook")
