"""Upstream's policies inside the resources of Flux, Argo CD and OpenShift, and with its old flags."""

import json
import re

import pytest
import yaml

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.imports import loading
from descheduler_operator.imports.deprecated import in_current_form
from descheduler_operator.imports.differences import differences
from descheduler_operator.policy.spec import Spec
from descheduler_operator.sandbox.objects import policy
from tests.support.command import run_command
from tests.support.paths import CASES

FILES = CASES / "files"
EXPECTED = json.loads((FILES / "expected.json").read_text())
FLUX, ARGO, OPENSHIFT, OLD_FLAGS = (
    (FILES / f"{name}.yaml").read_text() for name in ("flux", "argo", "openshift", "old-flags")
)
OLD_LIMIT = "--max-pods-to-evict-per-node=3"
CUSTOMIZED = "  profileCustomizations: {podLifetime: 1h, thresholdPriority: 1, namespaces: {included: [a]}}"
V1ALPHA1 = "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\n"


def load(text, **options):
    return loading.load(text.encode(), "p.yaml", **options)


def errors(text):
    with pytest.raises(BadInput) as caught:
        load(text)
    return "\n".join(caught.value.args)


def strategies(spec):
    return sorted(step.name for step in spec.steps())


def upstreams(plugins, **spec):
    body = policy(plugins)["spec"] | spec
    return json.dumps({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", **body})


def flux(version, values):
    release = yaml.safe_load(FLUX)
    release["spec"]["chart"]["spec"]["version"] = version
    release["spec"]["values"] = values
    return yaml.safe_dump(release)


@pytest.mark.parametrize("name", sorted(path.name for path in FILES.glob("*.yaml")))
def test_each_sample_converts_to_its_strategies(name):
    done = run_command("convert", "-f", FILES / name)
    assert done.returncode == 0, done.stderr
    assert strategies(load(done.stdout).spec) == EXPECTED[name]["strategies"]
    assert re.search(EXPECTED[name].get("mentions", ""), done.stdout)


@pytest.mark.parametrize(
    ("version", "flag", "count"),
    [("0.24.1", None, 5), ("0.25.0", None, 7), ("^0.22.0", 29, 5), ("0.x", 22, 5), (">=0.20.0", None, 7)],
)
def test_defaults_are_those_of_the_files_chart_version_or_else_the_flags(version, flag, count):
    assert len(load(flux(version, {"deschedulerPolicy": {"strategies": {}}}), chart=flag).spec.steps()) == count


def test_the_same_values_mean_another_policy_on_each_side_of_chart_0_30():
    older, newer = (load(flux(version, {})).spec.profiles[0].evictor.protections for version in ("0.29.0", "0.30.1"))
    assert older ^ newer == {"PodsWithLocalStorage", "PodsWithPVC"}
    values = {"deschedulerPolicy": {"strategies": {"RemoveDuplicates": {"enabled": False}}}}
    assert "strategies: is left out" in "".join(load(flux("0.33.0", values)).warnings)
    assert "is not a version" in run_command("validate", "-f", FILES / "flux.yaml", "--chart-version=latest").stderr


def test_flux_takes_the_version_from_its_oci_repository_and_passes_over_other_releases():
    release = yaml.safe_load(flux("", {}))
    other = {"apiVersion": "v2", "kind": "HelmRelease", "spec": {"chart": {"spec": {"chart": "web"}}, "values": {}}}
    release["spec"] = {"chartRef": {"kind": "OCIRepository", "name": "mirror"}}
    source = {"url": "oci://example.test/charts/descheduler", "ref": {"tag": "0.24.0"}}
    repository = {"apiVersion": "v1", "kind": "OCIRepository", "metadata": {"name": "mirror"}, "spec": source}
    assert len(load(yaml.safe_dump_all([other, repository, release])).spec.steps()) == 5


def test_argo_reads_each_of_its_ways_to_give_values():
    application = yaml.safe_load(ARGO)
    source = application["spec"].pop("source")
    source["helm"] = {
        "values": "schedule: nonsense",
        "valuesObject": yaml.safe_load(source["helm"]["values"]),
        "parameters": [{"name": "deschedulerPolicy.maxNoOfPodsToEvictTotal", "value": "4"}],
    }
    application["spec"]["sources"] = [{"repoURL": "https://example.test/repository", "ref": "values"}, source]
    assert load(json.dumps(application)).written == load(ARGO).written | {"maxNoOfPodsToEvictTotal": 4}


@pytest.mark.parametrize(
    ("flags", "carried"),
    [
        ("--max-pods-to-evict-per-node, 3", {"maxNoOfPodsToEvictPerNode": 3}),
        ("--max-pods-to-evict-per-node=0", {}),
        ("--dry-run, --node-selector, pool=a", {"nodeSelector": "pool=a", "dryRun": True}),
        ("--dry-run=false", {}),
        ("'/bin/descheduler --policy-config-file /p --node-selector \"a in (b)\"'", {"nodeSelector": "a in (b)"}),
    ],
)
def test_old_flags_are_carried_over(flags, carried):
    plain = load(OLD_FLAGS.replace(OLD_LIMIT, "")).written
    assert load(OLD_FLAGS.replace(OLD_LIMIT, flags)).written == plain | carried


def test_old_flags_in_helm_values_give_way_to_the_policys_own_fields():
    options = {"max-pods-to-evict-per-node": 3, "node-selector": "pool=a", "evict-local-storage-pods": None}
    spec = load(flux("0.22.1", {"cmdOptions": options, "deschedulerPolicy": {"nodeSelector": "pool=b"}})).spec
    assert (spec.max_no_of_pods_to_evict_per_node, spec.node_selector) == (3, "pool=b")
    assert "PodsWithLocalStorage" not in spec.profiles[0].evictor.protections


def test_openshift_spares_its_own_namespaces_and_pods_with_claims():
    spec = load(OPENSHIFT + "  profileCustomizations: {namespaces: {excluded: [bank]}}").spec
    namespaces = ["shop", "bank", "kube-system", "openshift", "openshift-dns", "openshifty"]
    for step in spec.steps():
        assert list(filter(step.args.namespaces.admits, namespaces)) == ["shop", "openshifty"]
    assert "PodsWithPVC" in spec.profiles[0].evictor.protections and not spec.dry_run


def test_openshifts_customizations_reach_the_strategies():
    text = OPENSHIFT.replace("AffinityAndTaints", "LifecycleAndUtilization, EvictPodsWithPVC")
    text = text.replace("mode: Automatic", "evictionLimits: {total: 7, node: 2}")
    custom = "{podLifetime: 2h, thresholdPriority: 50, namespaces: {included: [shop]}, devEnableSoftTainter: false}"
    spec = load(f"{text}  profileCustomizations: {custom}").spec
    lifetime, _, balance = spec.steps()
    evictor = lifetime.profile.evictor
    assert (lifetime.args.max_pod_life_time_seconds, balance.args.namespaces.include) == (7200, ["shop"])
    assert evictor.priority_threshold.value == 50 and "PodsWithPVC" not in evictor.protections
    assert (spec.max_no_of_pods_to_evict_total, spec.max_no_of_pods_to_evict_per_node, spec.dry_run) == (7, 2, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FLUX + "  valuesFrom: [{kind: ConfigMap, name: more}]", "spec.valuesFrom: names values that are not in"),
        (ARGO + "      valueFiles: [more.yaml]", "valueFiles: names values that are not in"),
        (ARGO.replace("pluginConfig", "pluginconfig"), "p.yaml:17: deschedulerPolicy.profiles[0].pluginconfig"),
        (OPENSHIFT.replace("AffinityAndTaints", "KubeVirtRelieveAndMigrate"), "KubeVirtRelieveAndMigrate is not supp"),
        (OPENSHIFT + "  profileCustomizations: {devDeviationThresholds: Low}", "devDeviationThresholds: is not supp"),
        (OPENSHIFT + "  profileCustomizations: {namespaces: {included: [openshift-dns]}}", "cannot be included"),
        (OPENSHIFT + "  profileCustomizations: {podLifetime: 2d}", "is not a duration"),
        (OLD_FLAGS.replace(OLD_LIMIT, f"{OLD_LIMIT}x"), "p.yaml:25: "),
        (upstreams({}, ignorePvcPods=True), "belongs at args.ignorePvcPods in the pluginConfig of DefaultEvictor"),
        (upstreams({"RemoveDuplicates": {"nodeFit": True}}), "in the pluginConfig of DefaultEvictor"),
        (upstreams({"RemoveDuplicates": {"exclude": []}}), "belongs at args.namespaces.exclude"),
        (upstreams({"RemoveDuplicates": {"maxNoOfPodsToEvictTotal": 1}}), "at the top of the policy"),
        (upstreams({"PodLifeTime": {"podStatusPhases": ["Pending"]}}), "belongs at args.states"),
        (upstreams({}, prometheus={}), "belongs at metricsProviders[].prometheus"),
        (V1ALPHA1 + "strategies: {PodLifeTime: {params: {states: []}}}", "belongs under params.podLifeTime"),
        ("schedule: '@daily'\nmaxNoOfPodsToEvictTotal: 1", "belongs under deschedulerPolicy"),
        (json.dumps(policy({}) | {"dryRun": True}), "belongs under spec"),
        (upstreams({"RemoveDuplicates": {}}).replace("RemoveDuplicates", "RealNodeUtilization"), "may be a fork's"),
        (V1ALPHA1 + "strategies: {LowNodeLoad: {enabled: true}}", "unknown plugin 'LowNodeLoad'"),
        (V1ALPHA1 + "strategies: {PodLifetime: {enabled: true}}", "the nearest valid one is PodLifeTime"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_cannot_be_taken_is_refused_by_name(text, words):
    assert words in errors(text)


def test_what_go_prints_for_a_field_that_is_not_set_is_read_as_absent():
    low = {"thresholds": {"cpu": 1}, "targetThresholds": {"cpu": 2}}
    printed = {"LowNodeUtilization": low | {"metricsUtilization": {"metricsServer": False}}}
    assert load(upstreams(printed, strategies={})).spec == load(upstreams({"LowNodeUtilization": low})).spec
    params = "{thresholdPriority: 5, thresholdPriorityClassName: ''}"
    older = load(V1ALPHA1 + f"profiles: []\nstrategies: {{RemoveDuplicates: {{enabled: true, params: {params}}}}}")
    assert older.spec.profiles[0].evictor.priority_threshold.value == 5


def test_convert_keeps_text_that_json_escaped():
    resource = policy({"RemoveDuplicates": {}})
    resource["spec"]["profiles"][0]["name"] = name = r"équipe 夜 🌙 \ud83c\udf19"
    converted = run_command("convert", "-f", "-", stdin=json.dumps(resource).encode()).stdout
    assert name in converted and load(converted).spec.profiles[0].name == name


def test_deprecated_fields_are_written_in_their_current_form_with_the_same_meaning():
    flags = {"ignorePodsWithoutPDB": True, "evictLocalStoragePods": True, "evictDaemonSetPods": False}
    low = {"thresholds": {"cpu": 1}, "targetThresholds": {"cpu": 2}, "metricsUtilization": {"metricsServer": True}}
    older = load(upstreams({"DefaultEvictor": flags, "LowNodeUtilization": low}, metricsCollector={"enabled": True}))
    written = in_current_form(older.written)
    assert not re.search("|".join([*flags, "metricsServer", "metricsCollector"]), json.dumps(written))

    def meaning(spec):
        return spec.profiles[0].evictor.protections, spec.sources, spec.measured[0].source

    assert meaning(Spec.model_validate(written)) == meaning(older.spec)


def test_only_the_differences_that_change_the_result_are_listed():
    def listed(text):
        return [difference.name for difference in differences(load(text).spec)]

    assert listed(upstreams({"RemoveFailedPods": {}})) == []
    assert listed(upstreams({"PodLifeTime": {"maxPodLifeTimeSeconds": 1}})) == ["pacing", "last-ready"]
    assert listed("kind: CronJob") == ["pacing", "last-ready", "forecast", "left-alone", "fewest", "cordon"]


@pytest.mark.parametrize("text", [FLUX, ARGO, OLD_FLAGS, OPENSHIFT + CUSTOMIZED], ids=lambda text: text[12:24])
def test_a_value_of_the_wrong_type_anywhere_is_read_or_refused(text):
    def places(data):
        for key in list(data) if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
            yield data, key
            yield from places(data[key])

    resources, refusals = list(yaml.safe_load_all(text)), 0
    for holder, key in places(resources):
        right = holder[key]
        for wrong in (None, 7, True, "x", [], [[]], [{"name": []}], {"x": []}):
            holder[key] = wrong
            try:
                load(yaml.dump_all(resources, Dumper=yaml.CSafeDumper))
            except BadInput:
                refusals += 1
        holder[key] = right
    assert refusals
