"""Policies with objectives."""


def wanting(*objectives):
    """Part of a spec: one profile with these objectives."""
    return {"profiles": [{"name": "auto", "objectives": list(objectives)}]}
