"""Puts a plan into words. Nothing here decides anything."""
