"""What holds of any set of policies with objectives, on generated clusters. The score is counted from raw objects."""

import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from descheduler_operator.cluster.names import ZONE
from descheduler_operator.ledger.history import History
from descheduler_operator.policy.objectives import Objective
from descheduler_operator.simulation.run import simulate
from tests.support import generated, shapes
from tests.support.objectives import wanting
from tests.support.virtual import spec_of
from tests.support.world import NOW, World

seeds = st.integers(0, 10**6)


class Score:
    """By objective, a count for each of its concerns. It knows the rules that `generated.disordered` uses."""

    def __init__(self, nodes, workloads):
        self.nodes = {node["metadata"]["name"]: node for node in nodes}
        self.specs = {each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in workloads}

    def label(self, node, key):
        return self.nodes[node]["metadata"]["labels"][key]

    def is_tainted(self, node):
        return any(taint["effect"] == "NoSchedule" for taint in self.nodes[node]["spec"].get("taints", ()))

    def of(self, places):
        """`places` has each app's nodes."""
        counts = Counter()
        for app, hosts in places.items():
            counts.update(self.of_workload(app, hosts, places))
        for name, node in self.nodes.items():
            asked = sum(places[app].count(name) * self.millicores(app) for app in places)
            if "karpenter.sh/nodepool" not in node["metadata"]["labels"]:
                counts["Load", "hot"] += max(0, asked - 850 * int(node["status"]["allocatable"]["cpu"]))
        return counts

    def millicores(self, app):
        return int(self.specs[app]["containers"][0]["resources"]["requests"]["cpu"].removesuffix("m"))

    def of_workload(self, app, hosts, places):
        zones, affinity = [self.label(host, ZONE) for host in hosts], self.specs[app].get("affinity", {})
        counts = Counter({("Rules", "taints"): sum(map(self.is_tainted, hosts))})
        counts["Availability", "one node"] = int(len(hosts) > 1 and len(set(hosts)) == 1)
        counts["Availability", "one zone"] = int(len(hosts) > 1 and len(set(zones)) == 1)
        for rule in self.specs[app].get("topologySpreadConstraints", ()):
            is_hard = rule["whenUnsatisfiable"] == "DoNotSchedule"
            counts["Rules" if is_hard else "Availability", "spread"] += self.moves_to_even(hosts, rule, is_hard)
        partners = Counter(self.label(host, ZONE) for host in places.get("app0", ()))
        near = [partners[zone] - (app == "app0") for zone in zones]
        for kind, objective, if_required, if_preferred in (
            ("nodeAffinity", "Preferences", *[sum(self.label(host, "disk") != "ssd" for host in hosts)] * 2),
            ("podAntiAffinity", "Availability", *[sum(hosts.count(host) - 1 for host in hosts)] * 2),
            ("podAffinity", "Preferences", near.count(0), -sum(near)),
        ):
            counts["Rules", kind] += if_required if shapes.REQUIRED in affinity.get(kind, ()) else 0
            counts[objective, kind] += if_preferred if shapes.PREFERRED in affinity.get(kind, ()) else 0
        return counts

    def moves_to_even(self, hosts, rule, is_hard):
        key = rule["topologyKey"]
        domains = {self.label(node, key) for node in self.nodes if is_hard or not self.is_tainted(node)}
        sizes = [sum(self.label(host, key) == domain for host in hosts) for domain in domains]
        least = sum(sizes) // len(sizes)
        return max(sum(max(0, least - size) for size in sizes), sum(max(0, size - least - 1) for size in sizes))


def cluster_and_policies(number):
    rng = random.Random(number)
    nodes, workloads, layout = generated.disordered(rng)
    for node in nodes if rng.random() < 0.5 else ():
        node["metadata"]["labels"]["karpenter.sh/nodepool"] = "general"
    world = World(*nodes)
    for workload in workloads:
        world.place(workload, layout[workload["metadata"]["name"]])
    policies = [
        wanting(*rng.sample([each.value for each in Objective], rng.randint(1, len(Objective))))
        | {"steering": rng.choice([{}, shapes.STEERING]), "nodeSelector": rng.choice(["", "", "disk=ssd"])}
        for _ in range(rng.randint(1, 3))
    ]
    return world, Score(nodes, workloads), policies


@settings(max_examples=50)
@given(seeds)
def test_no_move_worsens_a_higher_concern_wherever_it_may_land(number):
    world, score, policies = cluster_and_policies(number)
    pods = [resource for resource in world.resources if resource["kind"] == "Pod"]

    def counts():
        places = {app: [] for app in score.specs}
        for pod in pods:
            places[pod["metadata"]["labels"]["app"]].append(pod["spec"]["nodeName"])
        return score.of(places)

    for spec in policies * 3:
        for move in world.plan({}, **spec).moves:
            before, own = counts(), Objective(move.strategy)
            # A pod that breaks a hard rule goes, whichever other rule then needs repair.
            heeded = {each.value for each in Objective if each.rank < own.rank or each is own is not Objective.RULES}
            for node in (*move.expected, move.booked):
                world.pod(move.pod.name)["spec"]["nodeName"] = node
                worse = [concern for concern, count in counts().items() if count > before[concern]]
                assert heeded.isdisjoint(objective for objective, _ in worse), (move.reason, worse)


@settings(max_examples=15)
@given(seeds)
def test_any_set_of_policies_settles_with_no_outage(number):
    world, _, policies = cluster_and_policies(number)
    named = [(f"policy-{n}", spec_of({}, **spec, triggers=["MoveFinished"])) for n, spec in enumerate(policies)]
    result = simulate(world.snapshot(), named, History(), NOW)
    assert result.settled and not result.outages and not result.last_plan.moves
