"""A concern that only a named plugin has."""

from typing import Generic, TypeVar

from descheduler_operator.objectives.concern import Concern
from descheduler_operator.planning.planner import Planner
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.objectives import Objective

Args = TypeVar("Args", bound=Arguments)


class Strategy(Concern, Generic[Args]):
    objective = Objective.CLEAN_UP  # a restart competes with nothing

    def __init__(self, planner: Planner, args: Args) -> None:
        super().__init__(planner)
        self.args = args
