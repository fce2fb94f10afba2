"""The errors that canonbot raises. Each message names the cause and, where there is one, a fix."""

from collections.abc import Mapping


class CanonbotError(Exception):
    """Something that the user can put right."""


class SettingError(CanonbotError):
    """A setting, or a file that a setting names, cannot be used."""


class StoreError(CanonbotError):
    """The state cannot be read or written."""


class ArchiveError(CanonbotError):
    """An archive cannot be read to its end."""


def has_mostly_failed(counts: Mapping[str, int]) -> bool:
    """Whether canonbot itself failed on over half of a run's pages."""
    return counts.get("errors/pages", 0) * 2 > counts.get("pages", 0)
