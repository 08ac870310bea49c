"""The virtual driver: it runs the same core as the operator, against our models of the owners and the scheduler."""
