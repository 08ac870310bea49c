"""The running operator: Kopf's handlers, the live driver of the core, and all that tells users what it does."""
