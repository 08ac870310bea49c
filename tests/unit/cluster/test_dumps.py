"""Clusters as other tools save them. Each form must give what the clean list gives."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from itertools import groupby

import pytest
import yaml

from descheduler_operator.cli.inputs import Inputs
from descheduler_operator.cluster import snapshot_file
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.reporting.input_notes import kinds_missing
from tests.support.shapes import budget, mounting, resource
from tests.support.world import World

WORLD = World("a", "b").run("web", {"a": 2}).run("db", {"b": 1}, kind="StatefulSet").add(budget("web"))
ITEMS = json.loads(WORLD.as_file())["items"]
BY_KIND = {kind: list(same) for kind, same in groupby(sorted(ITEMS, key=lambda i: i["kind"]), lambda i: i["kind"])}
EVENTS = {"kind": "EventList", "apiVersion": "v1", "items": [{"metadata": {}, "involvedObject": {"kind": "Pod"}}]}
WHOSE = b"logs for container app of pod default/web-0 ===="
# A log holds anything, and its last line need not end.
LOG = b'==== START %s\n---\n\xff{"kind": "Node", "metadata": {"name": "c"}}==== END %s\n' % (WHOSE, WHOSE)


def bare(items):
    return [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]


def typed(kind):
    return {"kind": f"{kind}List", "apiVersion": KINDS[kind].api_version, "items": bare(BY_KIND.get(kind, []))}


def as_json(document):
    return json.dumps(document, indent=4).encode() + b"\n"


def as_yaml(document):
    return b"---\n" + yaml.safe_dump(document).encode()


def contents(snapshot):
    pods = {key: (pod.node, pod.ready, pod.owner) for key, pod in snapshot.of_kind("Pod").items()}
    return {kind: sorted(records) for kind, records in snapshot.records.items() if records}, pods, snapshot.unreadable


def load(data):
    return snapshot_file.load(data, "file")[0]


def load_folder(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return Inputs(snapshot=str(folder)).gather(needs_a_policy=False).snapshot


CLEAN = contents(load(WORLD.as_file()))
CLUSTER_INFO = {f"default/{KINDS[kind].plural}.json": as_json(typed(kind)) for kind in BY_KIND}
FOLDERS = {
    "cluster-info": CLUSTER_INFO | {"default/events.json": as_json(EVENTS), "default/web-0/logs.txt": LOG},
    "support bundle": {
        **{f"resources/{KINDS[kind].plural}/default.json": as_json(bare(BY_KIND[kind])) for kind in BY_KIND},
        "resources/pods/shop-errors.json": as_json(['pods is forbidden: "kind": "Pod"']),
        "resources/groups.json": as_json([{"name": "", "kind": "Pod"}]),
        "resources/longhorn/nodes.yaml": as_yaml([resource("longhorn.io/v1beta1", "Node", "c")]),
        "host/manifests/etcd.yaml": as_yaml(resource("v1", "Pod", "etcd", "kube-system", spec={})),
        "version.yaml": as_yaml({"kind": "SupportBundle"}),
    },
    "must-gather": {
        **{f"image/core/{KINDS[kind].plural}.yaml": as_yaml(typed(kind)) for kind in BY_KIND},
        **{f"image/pods/{number}/pod.yaml": as_yaml(pod) for number, pod in enumerate(BY_KIND["Pod"])},
        "image/core/._pods.yaml": b"\0\5\x16\7",
        "image/monitoring/alerts.json": b"error: no route",
    },
}


@pytest.mark.parametrize("form", FOLDERS)
def test_a_folder_gives_what_its_clean_list_does(tmp_path, capsys, form):
    assert contents(load_folder(tmp_path, FOLDERS[form])) == CLEAN
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("written", [as_json, as_yaml])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_the_single_file_of_cluster_info_dump(written, newline):
    text = b"".join(written(typed(kind)) + written(EVENTS) + LOG * 2 for kind in BY_KIND)
    text += b"Cluster info dumped to standard output\n"
    assert contents(load(text.replace(b"\n", newline))) == CLEAN
    with pytest.raises(BadInput, match=r"cut short, in the logs for container app of pod default/web-0$"):
        load(written(typed("Node")) + LOG[:90])


@pytest.mark.parametrize("written", [as_json, as_yaml])
def test_a_bare_array(written):
    assert contents(load(written(ITEMS))) == CLEAN


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_the_newer_counts(order):
    pod = BY_KIND["Pod"][0]
    copies = [
        pod | {"metadata": pod["metadata"] | {"resourceVersion": version}, "spec": pod["spec"] | {"nodeName": node}}
        for version, node in (("9", "a"), ("10", "b"))
    ]
    assert [pod.node for pod in load(as_json([*BY_KIND["Node"], *copies[::order]])).pods.records] == ["b"]


def test_a_kind_that_was_listed_empty_is_not_missing():
    listed = load(as_json(ITEMS) + as_json(typed("Service")))
    assert "services" in kinds_missing(load(as_json(ITEMS)))[0].message
    assert "services" not in kinds_missing(listed)[0].message


def test_the_note_names_only_the_missing_kinds_that_bear_on_the_pods():
    def note_on(world):
        items = [item for item in json.loads(world.as_file())["items"] if item["kind"] in ("Node", "Pod")]
        return kinds_missing(load(as_json(items)))[0].message

    plain = note_on(World("a").run("web", {"a": 1}))
    assert "deployments, replicasets, poddisruptionbudgets" in plain and "volume" not in plain
    stateful = note_on(World("a").run("db", {"a": 1}, kind="StatefulSet", volumes=mounting("disk")))
    assert "services, statefulsets, pod" in stateful and "persistentvolumes" in stateful and "ties its pod" in stateful


def test_a_broken_file_is_an_error_if_it_is_named_for_a_kind_and_otherwise_a_warning(tmp_path, capsys):
    cut = as_json(typed("Pod"))[:-30]
    assert contents(load_folder(tmp_path, CLUSTER_INFO | {"notes.json": cut})) == CLEAN
    assert "warning: passed over" in capsys.readouterr().err
    with pytest.raises(BadInput, match=r"shop/pods\.json: not valid JSON"):
        load_folder(tmp_path, {"shop/pods.json": cut})


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("cluster.json", data)
    return file.getvalue()


def tarred(_):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("cluster.json"))
    return file.getvalue()


@pytest.mark.parametrize("packed", [gzip.compress, bz2.compress, lzma.compress, zipped, tarred])
def test_an_archive_is_to_be_unpacked(tmp_path, packed):
    with pytest.raises(BadInput, match="an archive or a compressed file; unpack it"):
        load(packed(as_json(ITEMS)))
    with pytest.raises(BadInput, match=r"holds no nodes; .* unpack any archive"):
        load_folder(tmp_path, {"bundle.tar.gz": packed(b"")})


@pytest.mark.parametrize(
    ("api_version", "selector", "holds"),
    [
        ("policy/v1beta1", {"matchLabels": {"app": "web"}}, True),
        ("policy/v1beta1", {}, False),
        ("policy/v1", {}, True),
    ],
)
@pytest.mark.parametrize("in_a_list", [False, True])
def test_an_older_budget_holds_but_its_empty_selector_selects_nothing(api_version, selector, holds, in_a_list):
    written = budget("web", selector=selector) | {"apiVersion": api_version}
    if in_a_list:
        written = {"apiVersion": api_version, "kind": "PodDisruptionBudgetList", "items": bare([written])}
    snapshot = load(World("a").run("web", {"a": 1}).as_file() + as_json(written))
    assert bool(snapshot.budgets_of(snapshot.pods.records[0].template)) == holds


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("extensions/v1beta1", "Deployment"),
        ("apps/v1beta2", "StatefulSet"),
        ("batch/v1beta1", "CronJob"),
        ("scheduling.k8s.io/v1beta1", "PriorityClass"),
        ("storage.k8s.io/v1beta1", "StorageClass"),
    ],
)
def test_older_versions_of_a_kind_are_read(api_version, kind):
    assert list(load(as_json([*BY_KIND["Node"], resource(api_version, kind, "old")])).of_kind(kind)) == ["old"]
