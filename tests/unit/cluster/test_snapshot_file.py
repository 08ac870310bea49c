"""Snapshot files, as kubectl and shells write them."""

import json
import tracemalloc

import msgspec
import pytest
import yaml

from descheduler_operator.cluster import names, snapshot_file
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.usage import Usage
from descheduler_operator.sandbox.objects import node
from tests.support.world import World

WORLD = World("a", "b").run("web", {"a": 2})
NODES, OTHERS = WORLD.resources[:2], WORLD.resources[2:]


def listed(items):
    return {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}


def as_json(document):
    return json.dumps(document, indent=4) + "\n"


def as_yaml(document):
    return yaml.dump(json.loads(json.dumps(document)), Dumper=yaml.CSafeDumper)


def load(text, encoding="utf-8"):
    return snapshot_file.load(text.encode(encoding), "file")[0]


def contents(snapshot):
    pods = {key: (pod.node, pod.ready, pod.template.asks) for key, pod in snapshot.of_kind("Pod").items()}
    return list(snapshot.of_kind("Node")), list(snapshot.of_kind("ReplicaSet")), pods, snapshot.unreadable


@pytest.mark.parametrize("written", [as_json, json.dumps, as_yaml])
@pytest.mark.parametrize("between", ["", "\n", "\n---\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_and_single_objects_may_follow_one_another(written, between, encoding):
    text = between.join(map(written, [*NODES, listed([]), listed(OTHERS[:2]), listed(OTHERS[2:])]))
    nodes, owners, pods, unreadable = contents(load(text.replace("\n", "\r\n"), encoding))
    assert (nodes, owners, list(pods), unreadable) == (
        ["a", "b"],
        ["default/web"],
        ["default/web-0", "default/web-1"],
        [],
    )
    assert pods == contents(WORLD.snapshot())[2]


def test_the_apis_own_lists_name_the_kind_once():
    bare = [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in NODES]
    text = as_json({"kind": "NodeList", "items": bare}) + as_json({"kind": "PodList", "items": None})
    assert contents(load(text))[0] == ["a", "b"]


def test_nulls_are_absent_fields_and_anchors_reach_across_items():
    snapshot = load("""
        kind: List
        items:
          - {kind: Node, metadata: {name: a, labels: &labels {zone: z}}, spec: {taints: null}}
          - {kind: Node, metadata: {name: b, namespace: null, labels: {<<: *labels, gone: null}}, spec: null}
    """)
    assert [found.labels for found in snapshot.of_kind("Node").values()] == [{"zone": "z"}] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (as_json(listed(NODES))[:-40], "file: not valid JSON: Input data was truncated"),
        (as_json(listed(NODES)) + as_json(listed(OTHERS))[:1], "file: not valid JSON: Input data was truncated"),
        (as_json(listed(NODES)) + "Warning: deprecated", "file: not valid JSON"),
        (as_yaml(listed(NODES)).partition("\nkind")[0], "document 1: it has no kind; either it is cut short"),
        (as_json(listed([*NODES, "oops"])), r"item 3: Expected `object`"),
        (as_yaml(listed([*NODES, {"metadata": {"name": "c"}}])), r"item 3 \(c\): it has no kind"),
        (as_json(listed([{"kind": "Pod", "metadata": {"name": 7, "namespace": "shop"}}])), r"item 1 \(Pod shop/7\)"),
        (
            as_json(listed([*NODES, {"kind": "NodeMetrics", "metadata": {"name": "a"}}])),
            r"\(NodeMetrics a\).*timestamp",
        ),
        (as_json(listed(NODES) | {names.GROUP: {"version": 2}}), "newer release"),
        ("items: &a [*a]", "expands past the limit"),
        ('{"items": ' + "[" * 100_000, "not valid JSON"),
        ("items: [*a]", "file:1: not valid YAML or JSON: unknown alias a"),
        ("items: " + "[" * 100_000, "nesting depth|recursion depth"),
        ("", "holds no nodes"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_with_its_cause(text, words):
    with pytest.raises(BadInput, match=words):
        load(text)


@pytest.mark.parametrize(
    ("written", "api_version", "meant"),
    [
        *((slip, "v1", "Pod") for slip in ("pod", "Pods", "POD", "Pdo", "Pod ", "\uff30\uff4f\uff44")),
        ("pod", None, "Pod"),
        ("Deploymnet", "apps/v1", "Deployment"),
        ("priorityclasses", "scheduling.k8s.io/v1", "PriorityClass"),
        ("nodemetrics", "metrics.k8s.io/v1beta1", "NodeMetrics"),
    ],
)
def test_an_item_of_a_mistyped_kind_is_named(written, api_version, meant):
    item = {"apiVersion": api_version, "kind": written, "metadata": {"name": "web", "namespace": "shop"}}
    with pytest.raises(BadInput, match=rf"item 3 \({written} shop/web\): its kind is mistyped; write {meant}$"):
        load(as_yaml(listed([*NODES, item])))


def test_an_object_that_is_nested_thousands_deep_is_read_all_the_same():
    deep = '{"managedFields": ' + "[" * 3000 + "]" * 3000 + ', "name": "deep"}'
    assert list(load(f'{{"kind": "Node", "metadata": {deep}}}').of_kind("Node")) == ["deep"]


def test_kinds_that_we_do_not_use_are_passed_over():
    others = {
        "v1": "Secret ServiceAccount Endpoints Event Binding LimitRange PodTemplate Status",
        "apps/v1": "ControllerRevision",
        "resource.k8s.io/v1beta1": "ResourceSlice",
        "storage.k8s.io/v1": "VolumeAttributesClass",
        "kubevirt.io/v1": "VirtualMachine VirtualMachineInstancePreset VirtualMachineInstanceMigration",
        "example.test/v1": "Node Nodes Pods JobSet",
    }
    items = [{"apiVersion": version, "kind": kind} for version, kinds in others.items() for kind in kinds.split()]
    items.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", "namespace": "shop"}})
    assert list(load(as_yaml(listed([*NODES, *items]))).records) == ["Node"]


@pytest.mark.parametrize(("minor", "version"), [(31, 31), (None, 34)])
def test_the_servers_version_is_kept_in_format_1(minor, version):
    data = snapshot_file.dump([msgspec.Raw(json.dumps(node("a")))], ["Node", "Pod"], Usage(), 5.0, minor)
    assert json.loads(data)[names.GROUP]["version"] == 1
    for text in (data, as_yaml(json.loads(data)).encode()):
        snapshot, taken = snapshot_file.load(text, "file")
        assert (snapshot.version, taken, snapshot.records["Pod"]) == (version, 5.0, {})


def test_yaml_is_never_built_whole():
    text = as_yaml(listed(World("a").run("web", {"a": 300}).resources)).encode()
    tracemalloc.start()
    try:
        snapshot_file.load(text, "file")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * len(text)
