"""The API edge: credentials, informers, evictions, the Lease, events and usage sources."""
