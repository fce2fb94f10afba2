"""Reading the content of one page, less its boilerplate.

``values`` defines content once, as a list. A ``fingerprint`` is a digest of that list, and
``blocks`` gives each value its place, so equal fingerprints mean equal blocks. A ``glance`` finds
keys without parsing the body. Markup that exceeds a limit raises ``PastLimit``.
"""
