"""A Kubernetes operator that evicts badly placed pods. Every module here is internal."""

__version__ = "0.3.0"
