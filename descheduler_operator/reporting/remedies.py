"""What the owner of each kind of finding can do about it."""

from descheduler_operator.cluster.names import HOSTNAME, ZONE
from descheduler_operator.planning.findings import Kind

REMEDIES = {
    Kind.LOST_NODE: "Repair the node, or delete it if its machine has gone. kubectl describe node gives the cause.",
    Kind.STRANDED: "Bring the node back. If its machine is off for good, delete the node, which releases its pods.",
    Kind.HOLDS_UP_DRAIN: "Run another replica, loosen its disruption budget, or let the policy surge: --allow surge.",
    Kind.ONE_NODE: f"Spread it by a constraint on {HOSTNAME}, and see that another node has room.",
    Kind.ONE_ZONE: f"Spread it by a constraint on {ZONE}, and see that another zone has room.",
    Kind.WAITING_FOR_ROOM: "Lower its requests, or add a node that it fits on.",
    Kind.UNSCHEDULABLE: "Add a node that suits it, or ask for less. kubectl deschedule explain pod says more.",
    Kind.CANNOT_START: "Correct the image, Secret, ConfigMap or volume that kubectl describe pod names.",
    Kind.CRASHING: "Read kubectl logs --previous. A move seldom helps.",
    Kind.WRONG_NODE: "Restore the node's label, or restart the pod once a node that it selects has room.",
    Kind.TAINTED_NODE: "Add a toleration if the pod belongs there, or else restart it.",
    Kind.NEAR_A_RIVAL: "Restart the pod once a node away from its rivals has room, or drop the rule.",
    Kind.FAR_FROM_PARTNER: "Restart the pod once there is room beside its partner, or drop the rule.",
    Kind.SKEWED: "Restart the workload once every domain has room, or raise its maxSkew.",
    Kind.TOO_CLOSE: "Restart the pod once a node away from the others has room.",
    Kind.HOT_BY_USAGE: "Raise its pods' requests to what they use, or add a node.",
    Kind.HOT_BY_REQUESTS: "Lower its pods' requests to what they use, or add a node.",
    Kind.ONLY_ON_SPOT: "Spot nodes can go together. If that matters, spread over the label of the capacity type.",
    Kind.OFF_PREFERRED: "Make room where it prefers to be, or drop the preference.",
    Kind.FREEABLE: "Drain it, and its autoscaler will remove it.",
    Kind.MISLEADING_REQUESTS: "Set its pods' requests to what they use. The scheduler goes by requests alone.",
    Kind.STRICT_BUDGET: "Set maxUnavailable: 1 in the budget, and run two replicas or more.",
    Kind.BLOCKS_DRAIN: "Give the pod an owner and at most one budget, and keep an opt-out only while it is needed.",
    Kind.FAILED: "Delete it once you have read its logs. A Job does that itself, given ttlSecondsAfterFinished.",
}
