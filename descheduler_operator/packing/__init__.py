"""Emptying nodes and making room: which pods must move, and a booked place for each."""
