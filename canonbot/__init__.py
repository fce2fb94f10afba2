"""Each content once, however many addresses it has: ``ADDONS = {"canonbot.Addon": 100}``."""

from canonbot.addon import Addon
from canonbot.core.chains import Chain
from canonbot.core.pages import Page
from canonbot.core.strategies import Case, Strategy, Verdict
from canonbot.errors import CanonbotError, SettingError, StoreError

__all__ = [
    "Addon",
    "CanonbotError",
    "Case",
    "Chain",
    "Page",
    "SettingError",
    "StoreError",
    "Strategy",
    "Verdict",
]
