"""Saying in an older ``report.html`` that the latest run failed."""

import re
import time
from pathlib import Path

from canonbot.output import Drafts

_REPORT = "report.html"
_BANNER = (
    '<p id="failed-run" role="alert"><em class="badge error">error</em> '
    "<b>The latest run failed: on {date} it reached no page.</b> "
    "This report is from an earlier run, and may no longer be true.</p>"
)
# The start of the header, with the banner of an earlier failure if there is one.
_PLACE = re.compile(r'<header>(<p id="failed-run".*?</p>)?')


def mark_report(folder: Path, drafts: Drafts, started_at: float) -> None:
    """The older run's state may be gone, so its report is edited and not rendered again."""
    try:
        report = (folder / _REPORT).read_text("utf-8", "replace")
    except FileNotFoundError:
        return
    banner = _BANNER.format(date=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(started_at)))
    drafts.open(_REPORT).write(_PLACE.sub(f"<header>{banner}", report, count=1))
