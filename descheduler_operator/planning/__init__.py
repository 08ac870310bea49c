"""Strategies propose and the planner decides. No I/O, and no clock but the one passed in."""
