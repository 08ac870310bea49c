"""What the operator remembers between cycles: the history, every way in which it changes, and its stored form."""
