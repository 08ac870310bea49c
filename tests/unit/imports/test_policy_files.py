"""Policies as people have them."""

import json

import pytest
import yaml

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.imports import loading
from descheduler_operator.sandbox.objects import policy
from tests.support.paths import CASES
from tests.support.shapes import resource
from tests.support.world import World

HEAD = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
CLEAN = f"""{HEAD}maxNoOfPodsToEvictPerNode: 5
profiles:
  - name: p
    pluginConfig:
      - name: LowNodeUtilization
        args:
          thresholds: {{cpu: 20, pods: 20}}
          targetThresholds: {{cpu: 50, pods: 20}}
    plugins:
      balance: {{enabled: [LowNodeUtilization]}}
"""
TWO_STRATEGIES = ["RemoveDuplicates", "RemoveFailedPods"]
IN_A_CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  policy.yaml: |\n" + "".join(
    f"    {line}\n" for line in CLEAN.splitlines()
)


def load(text):
    return loading.load(text if isinstance(text, bytes) else text.encode(), "p.yaml")


def errors(text):
    with pytest.raises(BadInput) as caught:
        load(text)
    return list(caught.value.args)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        f"# mine\n---\n{CLEAN}---\n",
        json.dumps(yaml.safe_load(CLEAN), indent="\t"),
        CLEAN.replace("thresholds: {", "thresholds: &low {").replace("{cpu: 50, pods: 20}", "{<<: *low, cpu: 50}"),
        CLEAN.replace("cpu: 20", "cpu: 20%").replace("cpu: 50", 'cpu: "50"').replace("Node: 5", 'Node: "5"'),
        CLEAN.replace("cpu: 20, pods", "CPU: 20, Pods"),
        CLEAN.replace("args:", "args:\n          kind: LowNodeUtilizationArgs"),
        IN_A_CONFIG_MAP,
        json.dumps({"kind": "List", "items": [yaml.safe_load(IN_A_CONFIG_MAP)]}),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text):
    assert load(text).spec == load(CLEAN).spec


def test_all_errors_come_at_once_with_file_line_field_and_spelling():
    text = (
        CLEAN.replace("PerNode", "PerNodes")
        .replace("cpu: 20,", "cpu: 20, Pods: 1,")
        .replace("cpu: 50,", "cpu: 150, cpu: 500,")
    )
    at = "profiles[0].pluginConfig[0].args"
    assert errors(text.replace("[LowNodeUtilization]", "[LowNodeUtilisation]")) == [
        "p.yaml:3: maxNoOfPodsToEvictPerNodes: unknown key; the nearest valid one is maxNoOfPodsToEvictPerNode",
        f"p.yaml:9: {at}.thresholds.pods: repeats pods in another spelling; keep only pods",
        f"p.yaml:10: {at}.targetThresholds.cpu: is repeated; it is also on line 10",
        f"p.yaml:10: {at}.targetThresholds.cpu: must be less than or equal to 100",
        "p.yaml:12: profiles[0].plugins.balance.enabled[0]: unknown value 'LowNodeUtilisation'; "
        "the nearest valid one is LowNodeUtilization",
    ]


def test_lines_inside_a_config_map_are_the_files_own():
    assert errors(IN_A_CONFIG_MAP.replace("PerNode", "PerNod"))[0].startswith("p.yaml:7: maxNoOfPodsToEvictPerNod:")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no DeschedulerPolicy"),
        ("- 1", "holds no DeschedulerPolicy"),
        (f"{CLEAN}---\n{CLEAN}", "holds 2 policies"),
        ("a: [", "p.yaml:2: not valid YAML"),
        (f"```yaml\n{CLEAN}```", "a Markdown fence"),
        (CLEAN.replace("kind: ", "kind:\xa0"), "a no-break space"),
        (CLEAN.replace("    plugins:", "\tplugins:"), "a tab"),
        (CLEAN.replace("name: p", "name: é").encode("latin-1"), "not text in UTF-8"),
        (CLEAN.removeprefix("apiVersion: descheduler/v1alpha2\n"), "apiVersion: is missing"),
        (CLEAN.replace("v1alpha2", "v1alpha3"), "is unknown"),
        (f"{HEAD}strategies: {{RemoveDuplicates: {{enabled: true}}}}", "belongs to descheduler/v1alpha1"),
        (f"{HEAD}profiles: 3", "profiles: must be a valid list"),
        (f"{HEAD}#" + "x" * 2**20, "limit of 1 MiB"),
        ("a: " + "[" * 41 + "]" * 41, "limit of 40 levels"),
        ("a: " + "[" * 100_000, "nesting depth"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "limit of 100,000 values",
        ),
        ("a: &a [*a]", "limit of 100,000 values"),
        ("deschedulerpolicy: {}", "the nearest valid one is deschedulerPolicy"),
        ("deschedulerPolicy: {nodeSelector: '{{ .Values.pool }}'}", "is a Helm template"),
        ("schedule: sometimes", "is not a cron schedule"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(text, words):
    assert words in "\n".join(errors(text))


@pytest.mark.parametrize(
    ("plugin", "args", "right", "wrong"),
    [
        ("RemovePodsViolatingNodeTaints", '{"excludedTaints": ["%s"]}', "a.io/gpu=yes", "a.io/gpu=yes:NoSchedule"),
        ("RemovePodsViolatingNodeTaints", '{"includedTaints": ["%s"]}', "gpu", " gpu"),
        ("RemoveFailedPods", '{"namespaces": {"exclude": ["%s"]}}', "kube-system", "kube-*"),
        ("RemoveDuplicates", '{"excludeOwnerKinds": ["%s"]}', "ReplicaSet", "replicaset"),
        ("HighNodeUtilization", '{"thresholds": {"cpu": 1}, "evictableNamespaces": {"exclude": ["%s"]}}', "a", "A"),
    ],
)
def test_a_name_that_can_never_match_is_warned_of_in_the_file_and_in_the_plan(plugin, args, right, wrong):
    def complaints(entry):
        plugins = {plugin: json.loads(args % entry)}
        world = World("a", resource("v1", "Namespace", "kube-system"))
        notes = [note.message for note in world.plan(plugins).notes]
        return load(json.dumps(policy(plugins))).warnings + notes

    assert complaints(right) == []
    assert [f"{wrong!r}, which can never match" in message for message in complaints(wrong)] == [True, True]


def test_helm_values_are_respelt_before_they_are_merged_over_the_older_chart():
    loaded = load((CASES / "policies/helm-values-capital-pods.yaml").read_bytes())
    steps = {step.name: step.args for step in loaded.spec.steps()}
    assert steps["LowNodeUtilization"].thresholds == {"cpu": 45, "memory": 45, "pods": 85}
    assert "RemoveDuplicates" not in steps and "RemovePodsViolatingNodeTaints" in steps
    assert loaded.spec.interval == "10m"
    assert "thresholds.Pods: is read as pods" in loaded.warnings[0]
    assert (
        "inherited from chart 0.29" in loaded.warnings[-1] and "LowNodeUtilization.enabled=true" in loaded.warnings[-1]
    )


def test_helm_values_inherit_the_current_charts_profile_unless_they_have_their_own():
    loaded = load("deschedulerPolicy: {maxNoOfPodsToEvictTotal: 3}")
    assert (len(loaded.spec.steps()), loaded.spec.interval, loaded.spec.max_no_of_pods_to_evict_total) == (7, "2m", 3)
    assert loaded.spec.profiles[0].evictor.protections == {
        "SystemCriticalPods",
        "FailedBarePods",
        "DaemonSetPods",
        "PodsWithPVC",
    }
    assert "inherited from the current chart" in loaded.warnings[0]
    assert not load("deschedulerPolicy: {profiles: []}").spec.steps()
    assert len(load("deschedulerPolicy: {strategies: {RemoveDuplicates: null}}").spec.steps()) == 6


def test_each_older_strategy_becomes_a_profile():
    loaded = load("""
apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
ignorePvcPods: true
strategies:
  PodLifeTime:
    enabled: true
    params:
      nodeFit: true
      thresholdPriority: 7
      podLifeTime: {maxPodLifeTimeSeconds: 9, podStatusPhases: [Pending], states: [Running]}
  HighNodeUtilization:
    enabled: true
    params:
      namespaces: {exclude: [kube-system]}
      nodeResourceUtilizationThresholds: {thresholds: {cpu: 10}, targetThresholds: {cpu: 20}}
  RemovePodsViolatingTopologySpreadConstraint: {enabled: true, params: {includeSoftConstraints: true}}
""")
    lifetime, packing, spread = loaded.spec.steps()
    evictor = lifetime.profile.evictor
    assert (lifetime.profile.name, lifetime.args.states) == ("strategy-PodLifeTime-profile", ["Pending", "Running"])
    assert (evictor.node_fit, evictor.priority_threshold.value, evictor.ignore_pvc_pods) == (False, 7, True)
    assert packing.args.evictable_namespaces.exclude == ["kube-system"]
    assert spread.args.constraints == ["DoNotSchedule", "ScheduleAnyway"]
    warned_of = [warning.split(": ")[1].split(".")[-1] for warning in loaded.warnings]
    assert warned_of == ["nodeFit", "targetThresholds", "PodLifeTime"]  # the last for its lifetime of 9 seconds


def test_a_rendered_manifest_gives_its_interval_or_schedule():
    def rendered(kind, *arguments, **spec):
        template = {
            "template": {
                "spec": {"containers": [{"args": ["--policy-config-file=/policy-dir/policy.yaml", *arguments]}]}
            }
        }
        body = spec | ({"jobTemplate": {"spec": template}} if kind == "CronJob" else template)
        return load(f"{IN_A_CONFIG_MAP}---\n{json.dumps({'apiVersion': 'v1', 'kind': kind, 'spec': body})}").written

    assert rendered("Deployment", "--descheduling-interval", "90s")["interval"] == "90s"
    assert rendered("CronJob", schedule="*/15 * * * *")["interval"] == "15m"
    nightly = rendered("CronJob", schedule="0 2 * * 1-5", timeZone="Europe/Paris")
    assert (nightly["interval"], nightly["windows"]) == (
        "30m",
        [{"schedule": "0 2 * * 1-5", "duration": "30m", "timeZone": "Europe/Paris"}],
    )


def test_a_file_may_hold_several_of_our_policies_with_different_names():
    first, second = (policy({name: {}}) | {"metadata": {"name": name.lower()}} for name in TWO_STRATEGIES)
    for text in (yaml.safe_dump_all([first, second]), json.dumps({"kind": "List", "items": [first, second]})):
        loaded = loading.load_all(text.encode(), "p.yaml")
        assert [step.name for each in loaded for step in each.spec.steps()] == TWO_STRATEGIES
    assert "is the name of an earlier policy" in errors(yaml.safe_dump_all([first, first]))[0]
