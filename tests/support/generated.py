"""Seeded clusters that use every filter and every score of the scheduler."""

from descheduler_operator.cluster.names import HOSTNAME, ZONE
from descheduler_operator.sandbox import objects
from tests.support import shapes

APPS = ("red", "green", "blue", "grey")
ZONES = ("z1", "z2", "z3")
IMAGES = ("example.test/big:1", "example.test/huge", "example.test/app:1")
EVERY_STRATEGY = {
    "PodLifeTime": {"maxPodLifeTimeSeconds": 10**9},
    "RemoveFailedPods": {},
    "RemovePodsHavingTooManyRestarts": {"podRestartThreshold": 10},
    "RemovePodsViolatingNodeTaints": {"includePreferNoSchedule": True},
    shapes.NODE_AFFINITY: {"nodeAffinityType": [shapes.REQUIRED, shapes.PREFERRED]},
    shapes.ANTI_AFFINITY: {"includePreferred": True},
    shapes.POD_AFFINITY: {"includePreferred": True},
    "RemoveDuplicates": {},
    shapes.SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
    **shapes.low(30, 60),
    **shapes.high(5),
    "MakeRoomForPendingPods": {"minPendingSeconds": 0},
}


def any_node(rng, name):
    taints = [shapes.taint("dedicated", value="db")] * (rng.random() < 0.15)
    taints += [shapes.taint(key, "PreferNoSchedule") for key in ("spot", "old") if rng.random() < 0.2]
    node = objects.node(
        name,
        rng.choice(["4", "6", "8", "15900m"]),
        rng.choice(["8Gi", "16Gi", "31Gi"]),
        zone=rng.choice(ZONES) if rng.random() < 0.92 else None,
        labels={"disk": rng.choice(["ssd", "hdd"]), "generation": str(rng.randint(1, 5))},
        resources={"example.test/gpu": "2"} if rng.random() < 0.3 else {},
        taints=taints,
        unschedulable=rng.random() < 0.1,
    )
    sizes = {"example.test/big:1": 700 * 2**20, "example.test/huge:latest": 2500 * 2**20}
    node["status"]["images"] = [
        {"names": [image], "sizeBytes": size} for image, size in sizes.items() if rng.random() < 0.4
    ]
    return node


def _affinity(rng):
    def key():
        return rng.choice([HOSTNAME, ZONE])

    def weight():
        return rng.randint(1, 100)

    newer = {"matchExpressions": [{"key": "generation", "operator": "Gt", "values": [str(rng.randint(1, 4))]}]}
    options = (
        (0.1, lambda: shapes.on_nodes("disk", "ssd")),
        (0.05, lambda: {"nodeAffinity": {shapes.REQUIRED: {"nodeSelectorTerms": [newer]}}}),
        (0.25, lambda: shapes.on_nodes(ZONE, rng.choice(ZONES), weight=weight())),
        (0.06, lambda: shapes.apart(rng.choice(APPS), key(), **rng.choice([{}, {"namespaceSelector": {}}]))),
        (0.2, lambda: shapes.apart(rng.choice(APPS), key(), weight())),
        (0.1, lambda: shapes.near(rng.choice(APPS), key())),
        (0.2, lambda: shapes.near(rng.choice(APPS), key(), weight())),
    )
    return {kind: rule for chance, make in options if rng.random() < chance for kind, rule in make().items()}


def _spreads(rng, app):
    spreads = []
    for key in (ZONE, HOSTNAME):
        if rng.random() < 0.2:
            hard = rng.random() < 0.5
            extra = rng.choice(
                [{}, {"nodeTaintsPolicy": "Honor"}, {"nodeAffinityPolicy": "Ignore"}, {"minDomains": 4} if hard else {}]
            )
            spreads.append(shapes.spread(rng.choice([app, app, *APPS]), key, rng.randint(1, 3), hard, **extra))
    return spreads


def _sizes(rng):
    def container(name, cpu, **extra):
        return {"name": name, "image": rng.choice(IMAGES), "resources": {"requests": {"cpu": cpu}}, **extra}

    sidecar = container("sidecar", "300m", restartPolicy="Always")
    return rng.choice(
        [
            *[{}] * 6,
            {"initContainers": [sidecar, container("setup", rng.choice(["1", "3800m"]))]},
            {"resources": {"requests": {"cpu": "2500m", "memory": "4Gi"}}},
            {"runtimeClassName": "heavy"},
        ]
    )


def _volumes(rng):
    disk = {
        "targetPortal": "127.0.0.1:3260",
        "iqn": "iqn.2026-01.test.example:disk",
        "lun": 0,
        "readOnly": rng.random() < 0.5,
    }
    claims = [shapes.mounting(name) for name in ("zonal", "labelled", "sole", "first", "second", "missing")]
    return rng.choice([*claims, [{"name": "data", "iscsi": disk}]]) if rng.random() < 0.2 else []


def any_pod(rng, name):
    app = rng.choice(APPS)
    container = {"image": rng.choice(IMAGES)}
    if rng.random() < 0.12:
        container["ports"] = [{"containerPort": 80, "hostPort": 8080, "hostIP": rng.choice(["0.0.0.0", "10.0.0.1"])}]
    if rng.random() < 0.05:
        container["resources"] = {"limits": {"example.test/gpu": "1"}}
    template = objects.pod_template(
        app,
        cpu=rng.choice([None, "50m", "250m", "700m", "1500m"]),
        memory=rng.choice([None, "100Mi", "1Gi", "3Gi"]),
        container=container,
        affinity=_affinity(rng),
        topologySpreadConstraints=_spreads(rng, app),
        tolerations=rng.choice(
            [
                [],
                [],
                [],
                [{"key": "spot", "operator": "Exists"}],
                [{"operator": "Exists"}],
                [{"key": "dedicated", "value": "db"}],
            ]
        ),
        volumes=_volumes(rng),
        **_sizes(rng),
    )
    return shapes.resource("v1", "Pod", name, "default", **template)


def storage(node_names):
    driver = {"name": "disk.example.test", "allocatable": {"count": 1}}
    return [
        *shapes.volume("zonal", zone="z1"),
        *shapes.volume("labelled", labels={ZONE: "z2__z3"}),
        *shapes.volume("sole", mode="ReadWriteOncePod"),
        *shapes.volume("first"),
        *shapes.volume("second"),
        *(
            shapes.resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver | {"nodeID": name}]})
            for name in node_names
        ),
    ]


def disordered(rng):
    """Nodes, workloads and a layout that breaks rules and balance in many ways, though every pod has room."""
    nodes = [
        objects.node(f"n{i}", rng.choice(["4", "8"]), zone=ZONES[i % 3], labels={"disk": rng.choice(["ssd", "hdd"])})
        for i in range(rng.randint(5, 8))
    ]
    room = {node["metadata"]["name"]: 1000 * int(node["status"]["allocatable"]["cpu"]) for node in nodes}
    crowded, workloads, layout = list(room)[: rng.randint(2, 4)], [], {}
    for number in range(rng.randint(4, 7)):
        app, millicores = f"app{number}", rng.choice([100, 250, 400, 700])
        rules = rng.choice(
            [
                {},
                {},
                {"topologySpreadConstraints": [shapes.spread(app, hard=rng.random() < 0.5)]},
                {"topologySpreadConstraints": [shapes.spread(app), shapes.spread(app, HOSTNAME, hard=False)]},
                {"affinity": shapes.apart(app, weight=rng.choice([None, 50]))},
                {"affinity": shapes.near("app0", ZONE, rng.choice([None, 50]))},
                {"affinity": shapes.on_nodes("disk", "ssd", weight=rng.choice([None, 50]))},
            ]
        )
        placed = {}
        for node in rng.choices(crowded, k=rng.randint(1, 6)):
            if room[node] >= millicores:
                room[node] -= millicores
                placed[node] = placed.get(node, 0) + 1
        if placed:
            layout[app], kind = placed, rng.choice(["Deployment", "Deployment", "StatefulSet"])
            workloads.append(objects.deployment(app, sum(placed.values()), kind=kind, cpu=f"{millicores}m", **rules))
    if rng.random() < 0.6:
        rng.choice(nodes)["spec"]["taints"] = [shapes.taint(effect=rng.choice(["NoSchedule", "PreferNoSchedule"]))]
    return nodes, workloads, layout
