"""Signals that canonbot sends."""

results_ready = object()
"""Sent when the spider has closed, with ``stats``: what ``stats.json`` holds."""
