"""The strategies that decide otherwise with safeguards off. Each overrides only what differs."""
