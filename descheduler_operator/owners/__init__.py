"""Our model of the controllers that replace pods: whether, when, from what, and at what cost to the owner."""
