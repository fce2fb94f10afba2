"""The result files of a run, its closing summary, and ``canonbot explain``.

- Nothing here fetches: the files are built from the run's state, and ``explain`` reads the files.
- A file replaces the earlier one only once it is completely written.
- Rows are sorted on disk, and ``report.html`` holds a bounded sample of them, and each URL.
- Text from a page is escaped, so a terminal, a spreadsheet or a browser does not execute it.
"""

from canonbot.reports.results import write_results

__all__ = ["write_results"]
