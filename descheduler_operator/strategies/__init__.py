"""One file a strategy, holding its rule and nothing else."""
