"""The DeschedulerPolicy resource: the one source for validation, the CRD and the reference."""
