"""The chart, with the real helm."""

import json
import os
import shutil

import pytest
import yaml

from descheduler_operator.cluster import names
from descheduler_operator.imports import loading
from descheduler_operator.sandbox.control_plane import ControlPlane
from descheduler_operator.sandbox.objects import policy
from descheduler_operator.sandbox.programs import path_of
from tests.support.installing import CHART, by_name, pod_of, rendered, run
from tests.support.paths import CASES, ROOT
from tests.support.shapes import TAINTS

US = names.PRODUCT
CRD = f"crd/{names.PLURAL}.{names.GROUP}"
DIGEST = "sha256:" + "ab" * 32
REVIEWED = {
    "fullnameOverride": "tidy",
    "namespaceOverride": "default",
    "commonLabels": {"team": "platform"},
    "podLabels": {"tier": "system"},
    "podAnnotations": {"sidecar.istio.io/inject": "false"},
    "image": {"digest": DIGEST},
    "serviceAccount": {"name": "robot", "annotations": {"eks.amazonaws.com/role-arn": "role"}},
    "podSecurityContext": {"fsGroup": 7, "seccompProfile": None},
    "securityContext": {"readOnlyRootFilesystem": False},
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
    "topologySpreadConstraints": [{"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}],
    "extraEnv": [{"name": "NO_PROXY", "value": "10.0.0.0/8"}],
    "extraVolumes": [{"name": "trust", "configMap": {"name": "trust"}}],
    "extraVolumeMounts": [{"name": "trust", "mountPath": "/trust"}],
    **{part: {"enabled": True} for part in ("podDisruptionBudget", "networkPolicy", "steering", "surge", "dashboard")},
}


def test_the_chart_grants_and_runs_what_the_kustomize_base_does(sandbox):
    base = {}
    for folder in ("deploy", "deploy/steering", "deploy/surge"):
        base |= by_name(sandbox.plane.kubectl("kustomize", ROOT / folder))
    chart = rendered({"steering": {"enabled": True}, "surge": {"enabled": True}}, US)
    del base["Namespace", US]
    del pod_of(chart["Deployment", US])["spec"]["containers"][0]["imagePullPolicy"]
    for key, resource in chart.items():
        assert resource["metadata"].pop("labels").items() >= base[key]["metadata"].pop("labels", {}).items()
        if resource["kind"] == "CustomResourceDefinition":
            assert resource["metadata"].pop("annotations") == {"helm.sh/resource-policy": "keep"}
    assert chart == base


def test_the_chart_renders_monitoring():
    objects = rendered({part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")})
    assert objects["PrometheusRule", US]["spec"] == yaml.safe_load((ROOT / "deploy/monitoring/alerts.yaml").read_text())
    assert json.loads(objects["ConfigMap", f"{US}-dashboard"]["data"][f"{US}.json"])["panels"]
    assert objects["ServiceMonitor", US]["spec"]["endpoints"] == [{"port": "http", "honorLabels": True}]
    objects = rendered({"kind": "Deployment", "serviceMonitor": {"enabled": True}, "cmdOptions": {"secure-port": 99}})
    (endpoint,), (port,) = objects["ServiceMonitor", US]["spec"]["endpoints"], objects["Service", US]["spec"]["ports"]
    assert (endpoint["scheme"], endpoint["port"], port["targetPort"]) == ("https", port["name"], 99)


@pytest.mark.parametrize("mode", [{}, {"kind": "CronJob"}, {"kind": "Deployment", "leaderElection": {"enabled": True}}])
def test_what_a_platform_team_sets_reaches_objects_that_the_api_server_takes(sandbox, mode):
    objects = rendered(REVIEWED | mode)
    sandbox.plane.kubectl("apply", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump_all(objects.values()))
    assert {resource["metadata"]["labels"]["team"] for resource in objects.values()} == {"platform"}
    assert not [name for _, name in objects if name.startswith(US)]
    pod = pod_of(objects[mode.get("kind", "Deployment"), "tidy"])
    spec, (container,) = pod["spec"], pod["spec"]["containers"]
    assert pod["metadata"]["labels"] == {"app.kubernetes.io/name": US, "team": "platform", "tier": "system"}
    assert pod["metadata"]["annotations"].keys() >= {"sidecar.istio.io/inject", names.DO_NOT_EVICT}
    assert spec["securityContext"] == {"runAsNonRoot": True, "fsGroup": 7}
    assert container["securityContext"]["readOnlyRootFilesystem"] is False
    assert all(spec[key] == REVIEWED[key] for key in ("affinity", "topologySpreadConstraints"))
    assert container["image"].endswith(f"@{DIGEST}") and container["env"] == REVIEWED["extraEnv"]
    assert spec["volumes"][0]["name"] == container["volumeMounts"][0]["name"] == "trust"
    assert spec["serviceAccountName"] == "robot" and objects["ServiceAccount", "robot"]["metadata"]["annotations"]
    for (kind, _), resource in objects.items():
        if kind.endswith("RoleBinding"):
            assert resource["subjects"] == [{"kind": "ServiceAccount", "name": "robot", "namespace": "default"}]
            assert (resource["roleRef"]["kind"], resource["roleRef"]["name"]) in objects
    # Under any other name, the account would hold these rights without their confinement.
    for right in ("steering", "ranking", "surge"):
        condition, *_ = objects["ValidatingAdmissionPolicy", f"{right}.{names.GROUP}"]["spec"]["matchConditions"]
        assert condition["expression"].endswith("'system:serviceaccount:default:robot'")


def test_parts_can_be_left_out():
    def kinds(values, namespace="tools"):
        return {kind for kind, _ in rendered({"crds": {"enabled": False}} | values, namespace)}

    bare = {"rbac": {"create": False}, "serviceAccount": {"create": False}, "service": {"enabled": False}}
    assert kinds(bare) == {"Deployment", "ResourceQuota"}
    assert kinds(bare, "kube-system") == kinds(bare | {"priorityClassName": ""}) == {"Deployment"}


@pytest.mark.parametrize(
    "values",
    [
        {"schedule": "*/5 * * * *"},
        {"deschedulerPolicy": {"maxNoOfPodsToEvictTotal": 1_000_000}, "cmdOptions": {"dry-run": None}},
        {"kind": "Deployment", "deschedulerPolicy": {"strategies": {"RemoveDuplicates": None}}},
        yaml.safe_load((CASES / "policies/helm-values-capital-pods.yaml").read_text()),
        yaml.safe_load((CASES / "files/null-strategies-in-values.yaml").read_text()),
        yaml.safe_load((CASES / "files/flux.yaml").read_text())["spec"]["values"],
    ],
)
def test_upstreams_values_install_the_policy_that_convert_reads_in_them(values):
    def meaning(text):
        spec = loading.load(text.encode(), "file").spec
        return spec.model_dump(exclude={"profiles"}), sorted(spec.profiles, key=lambda profile: profile.name)

    values = {key: value for key, value in values.items() if key != "image"}
    assert meaning(yaml.safe_dump_all(rendered(values).values())) == meaning(json.dumps(values))


def test_with_a_policy_file_only_the_secrets_that_it_names_can_be_read():
    def secrets(values):
        rules = rendered(values, "kube-system")["Role", US]["rules"]
        return [rule.get("resourceNames") for rule in rules if "secrets" in rule["resources"]]

    server = {"url": "https://example.test", "authToken": {"secretReference": {"namespace": "a", "name": "token"}}}
    providers = [{"source": "KubernetesMetrics"}, {"source": "Prometheus", "prometheus": server}]
    assert secrets({"kind": "CronJob"}) == []
    assert secrets({"deschedulerPolicy": {"metricsProviders": providers}}) == [["token"]]


def test_a_cron_job_can_run_our_own_policy():
    spec = policy(TAINTS, dryRun=True)["spec"]
    objects = rendered({"kind": "CronJob", "policy": {"spec": spec}})
    assert loading.load(objects["ConfigMap", US]["data"]["policy.yaml"].encode(), "file").written == spec
    assert (names.KIND, "default") not in objects


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"steering": {"enabeld": True}}, "enabeld"),
        ({"image": {"repository": "mirror.example.test/descheduler/descheduler"}}, "descheduler's image"),
        ({"image": {"tag": "v0.33.0"}}, "one of its tags"),
        ({"deschedulerPolicy": {"profiles": []}, "policy": {"spec": {"dryRun": True}}}, "are both set"),
        ({"kind": "CronJob", "deschedulerPolicy": None}, "deschedulerPolicy is null"),
        ({"kind": "Deployment", "replicas": 2}, "needs leaderElection"),
        ({"podDisruptionBudget": {"enabled": True, "minAvailable": 1, "maxUnavailable": 1}}, "not both"),
    ],
)
def test_values_that_cannot_work_are_refused(values, words):
    with pytest.raises(AssertionError, match=words):
        rendered(values)


def test_helm_installs_upgrades_rolls_back_and_uninstalls(tmp_path):
    newer = shutil.copytree(CHART, tmp_path / "chart")
    crd = newer / "generated/deschedulerpolicies.yaml"
    crd.write_text(crd.read_text().replace("- dsp", "- dsp\n    - newer"))
    values = tmp_path / "values.json"
    values.write_text(json.dumps({"policy": {"spec": policy(TAINTS, dryRun=True)["spec"]}}))
    with ControlPlane.with_only_etcd() as plane:
        plane.start_api_server()

        def helm(*arguments):
            options = (f"--kubeconfig={plane.kubeconfig}", "--namespace=tools")
            return run(path_of("helm"), *arguments, *options, env=os.environ | {"HOME": str(tmp_path)})

        def get(name, path):
            return plane.kubectl("get", name, "--namespace=tools", "-o", f"jsonpath={path}")

        helm("install", "ours", CHART, "--create-namespace", f"--values={values}")
        uid = get("deschedulerpolicy/default", "{.metadata.uid}")
        plane.client.create(policy(TAINTS, "own"))
        changes = "--set=replicas=2,steering.enabled=true,policy.spec.dryRun=false"
        helm("upgrade", "ours", newer, f"--values={values}", changes)
        assert get("deschedulerpolicy/default", "{.metadata.uid} {.spec.dryRun}") == f"{uid} false"
        assert get(CRD, "{.spec.names.shortNames[*]}") == "dsp newer"
        assert get(f"deployment/{US}", "{.spec.replicas}") == "2"
        assert plane.kubectl("auth", "can-i", "patch", "nodes", f"--as=system:serviceaccount:tools:{US}") == "yes\n"

        for revision, is_dry in (("1", "true"), ("2", "false")):
            helm("rollback", "ours", revision)
            assert get("deschedulerpolicy/default", "{.spec.dryRun}") == is_dry

        helm("upgrade", "ours", CHART, "--reset-values", "--set=kind=CronJob")
        assert get("cronjobs,deployments", "{.items[*].kind}") == "CronJob"
        helm("upgrade", "ours", CHART, f"--values={values}")
        helm("uninstall", "ours")
        assert get("deschedulerpolicies", "{.items[*].metadata.name}") == "own"
        assert US not in plane.kubectl("get", "clusterroles,deployments", "--namespace=tools")
