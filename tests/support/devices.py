"""Builders for dynamic resource allocation."""

from tests.support.shapes import resource

API, DRIVER = "resource.k8s.io/v1", "gpu.example.test"
OWN_CLAIM = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]


def selecting(expression):
    return [{"cel": {"expression": expression}}]


def of_model(model):
    return selecting(f"device.attributes['{DRIVER}'].model == '{model}'")


def device_class(**spec):
    return resource(API, "DeviceClass", "gpu", spec={"selectors": selecting(f"device.driver == '{DRIVER}'"), **spec})


def published(node, *models, generation=1, **each):
    """The node's devices, named gpu-0, gpu-1 and so on."""
    devices = [
        {"name": f"gpu-{n}", "attributes": {"model": {"string": model}, "uuid": {"string": f"{node}-{n}"}}, **each}
        for n, model in enumerate(models)
    ]
    pool = {"name": node, "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
    return resource(API, "ResourceSlice", f"{node}-{generation}", spec=spec)


def wanting(constraints=(), **request):
    """A claim's spec."""
    requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu", **request}}]
    return {"devices": {"requests": requests, "constraints": list(constraints)}}


def claim(name, node="", *numbers, shared=False, **request):
    """Of the pod of that name, unless it is shared. It has been given the node's devices of these numbers."""
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": f"default/{name}", "controller": True}
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    results = [{"request": "gpu", "driver": DRIVER, "pool": node, "device": f"gpu-{n}"} for n in numbers]
    allocation = {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [here]}}
    fields = {"spec": wanting(**request), "status": {"allocation": allocation} if node else {}}
    return resource(
        API, "ResourceClaim", name, "default", metadata={"ownerReferences": [] if shared else [owner]}, **fields
    )
