"""The operator's core on virtual time, with faults that a test can inject."""

import math
from dataclasses import replace

from msgspec.structs import replace as changed

from descheduler_operator.engine import news, results
from descheduler_operator.engine.state import Policy, State
from descheduler_operator.engine.steps import Answer, CatchUp, Reply, Save, Settle, Steer, Wait
from descheduler_operator.ledger import encoding
from descheduler_operator.ledger.retention import MOST_BYTES
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.sandbox import objects
from descheduler_operator.simulation.assumptions import Assumptions
from descheduler_operator.simulation.driver import VirtualDriver
from descheduler_operator.simulation.run import simulate
from tests.support.world import NOW

_MOST_STEPS = 100_000


def spec_of(plugins, **spec):
    return read_resource(objects.policy(plugins, **spec))


def simulated(world, plugins, **spec):
    return simulate(world.snapshot(), [("default", spec_of(plugins, **spec))], world.history, NOW)


class Virtual(VirtualDriver):
    def __init__(self, world, ready_seconds=30, stop_seconds=10):
        assumptions = Assumptions(ready_seconds=ready_seconds, stop_seconds=stop_seconds)
        super().__init__(world.snapshot(), [], world.history, NOW, assumptions)
        self.ledger = encoding.encode(world.history)
        self.facts = {}  # fields of the Situation, in place of a healthy one's
        self.replies = []  # given to the next requests, which then do nothing
        self.replies_in = {}  # the same, by namespace, for every request there
        self.never_ready = set()  # the namespaces whose new pods do not start
        self.cluster.starts = lambda pod: pod.namespace not in self.never_ready
        self.loses_replies = self.cannot_save = self.cannot_steer = False
        self.steps, self.sent, self.news = [], [], []
        self.listeners.append(self.news.append)

    def apply(self, plugins, name="default", **spec):
        generation = self.policies[name].generation + 1 if name in self.policies else 1
        self.policies[name] = Policy(name=name, uid=name, generation=generation, spec=spec_of(plugins, **spec))
        return self

    def crash(self):
        """A successor has nothing but the ledger."""
        self.state = State.from_ledger(self.stored)
        return self

    def situation(self):
        return replace(super().situation(), ledger_bytes=MOST_BYTES, **self.facts)

    def carry_out(self, step):
        self.steps.append(step)
        if isinstance(step, CatchUp):
            self.facts["catching_up_to"] = step.to
        elif (isinstance(step, Save) and self.cannot_save) or (isinstance(step, Steer) and self.cannot_steer):
            self.state = results.failed(self.state, step, "injected", self.now)
        elif isinstance(step, Settle):
            replies = [self._reply_to(request) for request in step.requests]
            self.state = results.settled(self.state, step, replies, self.now)
        else:
            if isinstance(step, Save):
                self.ledger = encoding.encode(step.history)
            super().carry_out(step)

    def send(self, dispatch):
        if self.replies:
            return self.replies.pop(0)
        if reply := self.replies_in.get(dispatch.attempt.namespace):
            return reply
        self.sent.append(dispatch.attempt)
        reply = super().send(dispatch)
        return Reply(Answer.UNKNOWN, "lost") if self.loses_replies else reply

    def _reply_to(self, request):
        if self.replies:
            return self.replies.pop(0)
        reply = self.replies_in.get(request.namespace) or self.cluster.send(request)
        return Reply(Answer.UNKNOWN, "lost") if self.loses_replies else reply

    def run(self, seconds=0, before=None):
        """For so long, or until a step of the kind `before` is next. That step is returned, and not carried out."""
        end = self.now + (math.inf if before and not seconds else seconds)
        for _ in range(_MOST_STEPS):
            step = self.decide()
            if before and isinstance(step, before):
                return step
            if isinstance(step, Wait) and self.now >= end:
                return None
            self.carry_out(Wait(min(step.until, end)) if isinstance(step, Wait) else step)
        raise AssertionError("the core never comes to rest")

    @property
    def stored(self):
        return encoding.decode(self.ledger)

    @property
    def history(self):
        return self.state.history

    @property
    def evicted(self):
        return [attempt.name for attempt in self.sent]

    @property
    def outcomes(self):
        return [attempt.outcome.value for attempt in self.history.attempts]

    @property
    def cycles(self):
        """When each began, in seconds since the start, and what started it."""
        return [(item.started - NOW, item.trigger) for item in self.news if isinstance(item, news.Planned)]

    @property
    def tainted(self):
        return sorted(self.cluster.stores.nodes.steered)

    def pod(self, name):
        return self.cluster.pods.records[f"default/{name}"]

    def change_pod(self, name, **fields):
        self.cluster.pods.update(changed(self.pod(name), **fields))

    def change_node(self, name, **fields):
        nodes = self.cluster.stores.nodes
        nodes.put(name, changed(nodes.readable[name], **fields))
        self.snapshot()  # so that the virtual scheduler sees it
