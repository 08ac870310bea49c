"""What ResourceQuotas do to a replacement: they refuse it, or make it wait for the old pod's share."""

from collections.abc import Sequence

from msgspec.structs import replace

from descheduler_operator.cluster import quotas
from descheduler_operator.cluster.objects import Quota
from descheduler_operator.cluster.records import Pod
from descheduler_operator.owners.base import Due, Outlook, Succession, When


def under_quotas(succession: Succession, pod: Pod, covering: Sequence[Quota]) -> Succession:
    if not covering or succession.due in (Due.NO, Due.HELD_UP):
        return succession
    new, old = succession.template, None if succession.when is When.BEFORE_EXIT else pod.template
    if why := next((why for quota in covering for why in quotas.objections(quota, new, old)), None):
        return replace(succession, outlook=Outlook(Due.HELD_UP, why))
    taken = quotas.usage(new)
    if succession.when is When.AT_ONCE and not all(quotas.room_for(quota, taken) for quota in covering):
        # A refused owner doubles its wait each time, so it may try again as long after the exit as that took.
        return replace(succession, when=When.AFTER_EXIT, delay=max(succession.delay, pod.template.grace_seconds))
    return succession
