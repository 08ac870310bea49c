"""Policy files as people keep them, in our format or another tool's, each turned into a policy."""
