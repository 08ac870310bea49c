"""One file a strategy, holding its rule and nothing else. engine/rules.py lists them."""
