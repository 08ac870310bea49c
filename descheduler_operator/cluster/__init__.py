"""The cluster as planning sees it: compact records, the indexed snapshot and its overlay."""
