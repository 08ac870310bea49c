"""What a move must pass. `order.py` lists the checks in the order in which they run."""
