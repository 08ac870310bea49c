"""The running operator: handlers, timers, executor, ledger, status and metrics."""
