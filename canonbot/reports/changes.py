"""Writing ``changes.jsonl`` and ``doubts.jsonl``."""

import json
from contextlib import suppress
from pathlib import Path

from canonbot.output import Drafts
from canonbot.stores.state import State

CHANGES_FILE = "changes.jsonl"
DOUBTS_FILE = "doubts.jsonl"


def discard_changes(folder: Path) -> None:
    """The last run's files must not be taken for this one's, even if this one is killed."""
    for name in (CHANGES_FILE, DOUBTS_FILE):
        with suppress(OSError):
            (folder / name).unlink()


async def write_changes(state: State, drafts: Drafts) -> None:
    if not state.run.lists_changes and not await state.changes.has_entries():
        drafts.remove(CHANGES_FILE)
        drafts.remove(DOUBTS_FILE)
        return
    file = drafts.open(CHANGES_FILE)
    async for changes in state.changes.batches():
        for _, change in changes:
            file.write(json.dumps(change.as_dict(), ensure_ascii=False) + "\n")
    file = drafts.open(DOUBTS_FILE)
    async for doubts in state.doubts.batches():
        for _, doubt in doubts:
            row = {"key": json.loads(doubt.key or "null"), "url": doubt.url, "why": doubt.why}
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
