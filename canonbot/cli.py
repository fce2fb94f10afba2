"""The ``canonbot`` command. Each subcommand returns its exit status, and an error is one line."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from canonbot.core.findings import SEVERITIES
from canonbot.errors import CanonbotError
from canonbot.reports.text import printable
from canonbot.tools.audit.command import crawl
from canonbot.tools.diff import diff
from canonbot.tools.offline import dedupe, explain, report, resolve
from canonbot.tools.terminal import EXIT_ERROR, EXIT_INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a page may say what the terminal cannot
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.path.append(os.getcwd())  # for a strategy of the user's own
    try:
        status = int(args.command(args))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as with ``| head``; Python would flush again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_ERROR
    except CanonbotError as error:
        print(f"canonbot: {printable(str(error))}", file=sys.stderr)
        return EXIT_ERROR
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "canonbot",
        description="Each content once, and why.",
        epilog="canonbot COMMAND --help shows an example of each command.",
    )
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(
        command: Callable[[argparse.Namespace], int], job: str, example: str, **options: Any
    ) -> argparse.ArgumentParser:
        one = commands.add_parser(
            command.__name__,
            help=job,
            description=job,
            epilog=f"example:\n  canonbot {command.__name__} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            **options,
        )
        one.set_defaults(command=command)
        return one

    judging = argparse.ArgumentParser(add_help=False)
    judging.add_argument(
        "-s",
        "--set",
        dest="settings",
        action="append",
        default=[],
        type=_setting,
        metavar="NAME=VALUE",
        help="a setting of canonbot's or Scrapy's; may be repeated",
    )
    judging.add_argument(
        "--fail-on",
        choices=SEVERITIES,
        help="exit with status 1 if there is a finding of this severity or worse",
    )

    one = add_command(
        crawl,
        "audit one site, politely",
        "https://shop.example/ -o audit --max-pages 5000 --fail-on error",
        parents=[judging],
    )
    one.add_argument("url", metavar="URL")
    one.add_argument("-o", "--output", metavar="DIR", help="default: canonbot-out/<site>")
    one.add_argument(
        "--max-pages",
        "--limit",
        type=_count,
        default=1000,
        metavar="N",
        help="stop after about N responses; 0 for no limit (default: %(default)s)",
    )

    one = add_command(
        dedupe,
        "audit the pages in WARC, WACZ and ARC files",
        "site-1.warc.gz site-2.warc.gz -o audit",
        parents=[judging],
    )
    one.add_argument("archives", nargs="+", type=Path, metavar="ARCHIVE")
    one.add_argument("-o", "--output", metavar="DIR", help="default: canonbot-out/archive")

    one = add_command(
        explain, "say why a page was kept or dropped", "canonbot-out/shop '/tea?ref=mail'"
    )
    one.add_argument("output", type=Path, metavar="OUTPUT", help="the folder of results")
    one.add_argument("url", metavar="URL")

    one = add_command(
        report,
        "write the result files again from the stored state",
        "results --state redis://127.0.0.1:6379/0 --run monday",
    )
    one.add_argument("output", type=Path, metavar="OUTPUT", help="the folder of results")
    one.add_argument("--state", help="an SQLite file or a redis:// URL; default: OUTPUT's own")
    one.add_argument("--run", help="the run's name; default: OUTPUT's own, or else the latest")

    one = add_command(
        diff, "list the new and fixed findings between two crawls", "before after --fail-on warning"
    )
    one.add_argument("old", type=Path, metavar="OLD", help="the earlier folder of results")
    one.add_argument("new", type=Path, metavar="NEW", help="the later folder of results")
    one.add_argument(
        "--fail-on",
        choices=SEVERITIES,
        help="exit with status 1 if there is a new finding of this severity or worse",
    )

    one = add_command(
        resolve,
        "rewrite a feed by the final groups",
        "canonbot-out/shop items.jsonl -o resolved.jsonl",
    )
    one.add_argument("output", type=Path, metavar="OUTPUT", help="the folder of results")
    one.add_argument(
        "feed", nargs="+", type=Path, metavar="FEED", help="JSON Lines, CSV or JSON files"
    )
    one.add_argument(
        "-o", dest="file", type=Path, required=True, metavar="FILE", help="the new feed"
    )
    one.add_argument(
        "--field",
        default="url",
        metavar="NAME",
        help="the field that holds the page's URL (default: %(default)s)",
    )
    one.add_argument(
        "--aliases-field",
        default="aliases",
        metavar="NAME",
        help="the field to add for the other addresses (default: %(default)s)",
    )
    return parser


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), value


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _version() -> str:
    try:
        return f"canonbot {version('canonbot')}"
    except PackageNotFoundError:
        return "canonbot (not installed)"
