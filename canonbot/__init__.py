"""Each content once, however many addresses it has: ``ADDONS = {"canonbot.Addon": 100}``."""

from canonbot.addon import Addon
from canonbot.core.strategies import Case, Verdict

__all__ = ["Addon", "Case", "Verdict"]
