"""The errors that canonbot raises. Each message names the cause and, where there is one, a fix."""


class CanonbotError(Exception):
    """Something that the user can put right."""


class SettingError(CanonbotError):
    """A setting, or a file that a setting names, cannot be used."""


class StoreError(CanonbotError):
    """The state cannot be read or written."""


class ArchiveError(CanonbotError):
    """An archive cannot be read to its end."""
