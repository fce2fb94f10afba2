"""Reading the content of one page, less its boilerplate.

Every page gets a ``fingerprint``; only one that is to be compared is split into ``blocks``. Both
read the same values, so a change to what counts as content belongs in both. Markup that exceeds a
limit raises ``PastLimit``.
"""
