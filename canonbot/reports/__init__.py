"""The results of a run, built from its state alone."""

from canonbot.reports.results import write_results

__all__ = ["write_results"]
