"""The lines that ``make bench`` prints."""

from statistics import median

Line = tuple[str, str]
"""What was measured, and the figure."""


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
