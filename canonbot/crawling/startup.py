"""Starting a run: its name, its folder and its state. A failure stops the crawl with one line."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from twisted.logger import globalLogBeginner

from canonbot.config import Config
from canonbot.errors import CanonbotError, SettingError
from canonbot.output import Output, last_stats, replacing, safe_name
from canonbot.reports.files import discard_changes
from canonbot.stores import open_store
from canonbot.stores.base import FORMAT, Store
from canonbot.stores.files import discard_spool, prune_states
from canonbot.stores.state import State
from canonbot.stores.workers import describe_run, new_name


@contextmanager
def plain_errors() -> Iterator[None]:
    """Let our own errors stop the crawl, but be logged as a message and not as a traceback."""
    try:
        yield
    except CanonbotError:
        for name in ("asyncio", "twisted", "scrapy.crawler"):
            logging.getLogger(name).addFilter(_shorten)
        if logging.getLogger().handlers:
            _stop_twisted_printing()
        raise


@cache
def _stop_twisted_printing() -> None:
    """Until this call Twisted prints each failure to stderr, though Scrapy logs it as well."""
    with warnings.catch_warnings():  # restores the showwarning that Twisted replaces
        globalLogBeginner.beginLoggingTo([], discardBuffer=True, redirectStandardIO=False)


def _shorten(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, CanonbotError):
        record.name, record.msg, record.args, record.exc_info = "canonbot", "%s", (error,), None
    return record.getMessage().strip() != "Unhandled error in Deferred:"


def open_run(
    config: Config, spider: str, jobdir: str | None, cleanup: ExitStack
) -> tuple[State, Path | None]:
    """Open what a run needs. Closing ``cleanup`` lets go of it."""
    if config.only_new and not (config.state or jobdir):
        raise SettingError("CANONBOT_ONLY_NEW needs CANONBOT_STATE, where earlier runs are kept.")
    if config.stores_replies and not config.state:
        raise SettingError(
            "CANONBOT_REVALIDATE or CANONBOT_TRUST_LASTMOD needs CANONBOT_STATE, where earlier "
            "replies are kept."
        )
    name, location = config.run, config.state
    if jobdir:
        location = location or str(_state_of_job(Path(jobdir)))
        name = name or _name_in(Path(jobdir))
    name = name or new_name()

    wanted = f"canonbot-out/{safe_name(spider)}" if config.output is None else config.output
    folder = None
    if wanted:
        folder = cleanup.enter_context(closing(Output(Path(wanted).expanduser(), name))).folder
        discard_changes(folder)
    if location:
        store = cleanup.enter_context(closing(open_store(location, config.spool_mb)))
    else:
        store = _open_new_store(folder, name, config.spool_mb, cleanup)
    state = State(store, describe_run(name, spider, config, resumable=bool(jobdir)))
    store.spool_tag = state.id[:8]
    return state, folder


def _open_new_store(
    folder: Path | None, run: str, spool_mb: int | None, cleanup: ExitStack
) -> Store:
    """The state of one run. Its spool goes with the run, and the file too if there is no folder."""
    home = folder / "state" if folder else cleanup.enter_context(TemporaryDirectory())
    path = Path(home, f"{safe_name(run)}.sqlite3")
    cleanup.callback(discard_spool, path)
    store = cleanup.enter_context(closing(open_store(str(path), spool_mb)))
    if folder:
        prune_states(Path(store.location), Path(last_stats(folder).get("state") or "").name)
    return store


async def upgrade(state: State, config: Config) -> None:
    """Call this before the state is used."""
    if state.store.format < FORMAT:
        from canonbot.migration import migrate

        await migrate(state, config)


def _state_of_job(jobdir: Path) -> Path:
    """Scrapy does not expand ``~`` in JOBDIR. A paused job may have its state under the home."""
    path = jobdir / "canonbot.sqlite3"
    at_home = os.path.expanduser(path)
    if os.path.exists(jobdir / "canonbot.run") and not os.path.exists(path):
        return Path(at_home if os.path.exists(at_home) else path).absolute()
    return path.absolute()


def _name_in(jobdir: Path) -> str:
    """A resumed crawl is the same run."""
    path = jobdir / "canonbot.run"
    try:
        if not path.exists():
            jobdir.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(new_name())
        return path.read_text("utf-8", "replace").strip() or new_name()
    except OSError as error:
        raise SettingError(
            f"JOBDIR: cannot write to {jobdir} ({error.strerror}). Set JOBDIR to a writable folder."
        ) from None
