"""What the parts of the operator share."""

from dataclasses import dataclass

from descheduler_operator.controller.metrics import Metrics
from descheduler_operator.controller.pause import Pause
from descheduler_operator.controller.policies import Policies
from descheduler_operator.kube.api import Api
from descheduler_operator.kube.events import Events
from descheduler_operator.kube.informers import Caches
from descheduler_operator.kube.lease import Leadership
from descheduler_operator.kube.usage import UsageSources


@dataclass(frozen=True)
class Services:
    api: Api
    caches: Caches
    usage: UsageSources
    policies: Policies
    leadership: Leadership
    pause: Pause
    events: Events
    metrics: Metrics
