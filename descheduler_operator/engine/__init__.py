"""The pure core that both drivers share: the cycle, the transitions of the history, and the next steps."""
