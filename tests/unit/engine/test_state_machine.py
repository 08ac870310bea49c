"""Whatever crashes, denials, edits and changes of leader come in whatever order, the promises hold."""

import math
from collections import Counter

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from descheduler_operator.engine.steps import Answer, Evict, Reply, Send, Settle, Steer, Wait
from descheduler_operator.sandbox.objects import node
from tests.support.deployments import deployed
from tests.support.shapes import STEERING, TAINTS, low, taint
from tests.support.virtual import Virtual
from tests.support.world import World

REPLICAS = {"web": 8, "db": 4, "pair": 2, "lone": 1, "api": 3, "solo": 1}
SURGED = ("api", "solo")  # the Deployments
LIMIT, MOST_IN_FLIGHT = 3, 2
POLICIES = {"drain": TAINTS, "balance": low(40, 50)}
FAULTS = [Reply(answer, "injected", wait=3) for answer in Answer if answer not in (Answer.ACCEPTED, Answer.BACKGROUND)]


class Operator(RuleBasedStateMachine):
    @initialize()
    def start(self):
        world = World(
            node("old", taints=[taint()]), "full", node("idle", "16", taints=[taint("x", "PreferNoSchedule")])
        )
        world.run("web", {"old": 4, "full": 4}, cpu="500m").run("pair", {"old": 2}).run("lone", {"old": 1})
        deployed(deployed(world, "api", {"old": 3}), "solo", {"old": 1})
        self.virtual = Virtual(world.run("db", {"old": 2, "full": 2}, cpu="500m", kind="StatefulSet"), 8, 4)
        self.steps = 7
        self.charged = Counter()  # by policy, generation and interval
        for name in POLICIES:
            self.edit(name, dry_run=False)

    @rule(name=st.sampled_from(list(POLICIES)), dry_run=st.booleans())
    def edit(self, name, dry_run):
        safeguards = {"maxInFlight": MOST_IN_FLIGHT, "alwaysSurge": True, "readyTimeout": "1m"}
        spec = {"maxNoOfPodsToEvictTotal": LIMIT, "safeguards": safeguards, "steering": STEERING}
        self.virtual.apply(POLICIES[name], name, dryRun=dry_run, interval="1m", triggers=["MoveFinished"], **spec)

    # Hypothesis leaves rules out at random. As an invariant, work goes on after each of those that it keeps.
    @rule(steps=st.integers(1, 25))
    def set_the_pace(self, steps):
        self.steps = steps

    @invariant()
    def work_goes_on_and_keeps_the_promises(self):
        for _ in range(self.steps):
            self.take_a_step()
            self.no_workload_is_down_or_past_its_allowance()
            self.no_limit_is_passed_and_no_pod_is_evicted_twice()

    def take_a_step(self):
        virtual = self.virtual
        step = virtual.decide()
        for dispatch in step.dispatches if isinstance(step, Send) else ():
            self.check(dispatch.attempt)
        if isinstance(step, Settle) and any(isinstance(request, Evict) for request in step.requests):
            self.check_that_evictions_are_allowed()
        if isinstance(step, Steer):
            assert {name for name, until in step.changes.items() if until} <= virtual.stored.taints.keys()
        virtual.carry_out(Wait(min(step.until, virtual.now + 20)) if isinstance(step, Wait) else step)

    def check_that_evictions_are_allowed(self):
        situation = self.virtual.situation()
        assert situation.leading and not situation.stale and situation.paused_until <= self.virtual.now

    def check(self, attempt):
        self.check_that_evictions_are_allowed()
        virtual = self.virtual
        policy = virtual.policies[attempt.policy]
        assert not policy.spec.dry_run and policy.generation == attempt.generation
        assert attempt.id in [stored.id for stored in virtual.stored.open_attempts]
        assert set(attempt.steered) <= set(virtual.tainted)
        if not virtual.replies or virtual.replies[0].answer is Answer.DENIED:
            self.charged[
                attempt.policy, attempt.generation, virtual.stored.accounts[attempt.policy].counters.started
            ] += 1

    @rule()
    def crash(self):
        self.virtual.crash()

    @rule(start=st.booleans())
    def let_surged_pods_start_or_not(self, start):
        self.virtual.cluster.starts = lambda pod: start or pod.template.labels["app"] not in SURGED

    @rule(reply=st.sampled_from(FAULTS))
    def refuse_the_next_request(self, reply):
        self.virtual.replies[:] = [reply]

    @rule(fault=st.sampled_from(["loses_replies", "cannot_save", "cannot_steer", None, None]))
    def spoil_the_api_server(self, fault):
        self.virtual.loses_replies = self.virtual.cannot_save = self.virtual.cannot_steer = False
        if fault:
            setattr(self.virtual, fault, True)

    @rule(facts=st.sampled_from([{"leading": False}, {"stale": "down"}, {"paused_until": math.inf}, {}, {}, {}]))
    def change_the_situation(self, facts):
        if self.virtual.facts.get("leading") is False:
            self.virtual.crash()  # a new term starts from the ledger
        self.virtual.facts = dict(facts)

    def no_workload_is_down_or_past_its_allowance(self):
        pods = self.virtual.cluster.pods.records.values()
        available = Counter(pod.template.labels["app"] for pod in pods if pod.available)
        for app, replicas in REPLICAS.items():
            assert available[app] >= (replicas if app in SURGED else max(1, replicas - max(1, replicas // 4)))

    def no_limit_is_passed_and_no_pod_is_evicted_twice(self):
        assert max(self.charged.values(), default=0) <= LIMIT
        assert len(self.virtual.history.open_attempts) <= MOST_IN_FLIGHT
        evicted = Counter(attempt.pod_uid for attempt in self.virtual.sent if attempt.method == "Eviction")
        assert max(evicted.values(), default=0) <= 1

    def teardown(self):
        """Left in peace it ends all that it began, and has counted each eviction once."""
        if virtual := getattr(self, "virtual", None):
            self.change_the_situation({})
            self.spoil_the_api_server(None)
            virtual.facts["paused_until"] = math.inf
            virtual.run(300)
            assert not virtual.stored.open_attempts and not virtual.tainted
            pods = virtual.cluster.pods.records.values()
            assert Counter(pod.template.labels["app"] for pod in pods) == REPLICAS
            assert not any(pod.detached for pod in pods)
            assert sum(account.evicted for account in virtual.stored.accounts.values()) == len(virtual.sent)


TestOperator = Operator.TestCase
# Shrinking a failure takes minutes.
TestOperator.settings = settings(settings.default, max_examples=25, stateful_step_count=25, phases=[Phase.generate])
