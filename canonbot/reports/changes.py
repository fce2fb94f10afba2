"""Writing ``changes.jsonl``."""

import json
from pathlib import Path

from canonbot.output import replacing
from canonbot.stores.state import State

CHANGES_FILE = "changes.jsonl"


async def write_changes(state: State, folder: Path) -> None:
    """With no change the file is empty, so that the last run's are not read twice."""
    with replacing(folder / CHANGES_FILE) as file:
        async for batch in state.sightings.batches():
            for _, record in batch:
                for change in record.changes:
                    row = {
                        "change": change.kind,
                        "key": json.loads(record.name or "null"),
                        "url": change.url,
                        "fields": json.loads(change.fields or "{}"),
                    }
                    file.write(json.dumps(row, ensure_ascii=False) + "\n")
