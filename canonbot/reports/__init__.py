"""The result files of a run, and its closing summary.

- Nothing here fetches. The run's state fills one ``Database``, and each file is a query on it.
- A file replaces the earlier one only once it is completely written.
- Memory does not grow with the crawl: ``report.html`` holds a bounded sample, and streams the URLs.
- Text from a page is escaped, so a terminal, a spreadsheet or a browser does not execute it.
"""
