"""Each verdict in words, for ``canonbot explain`` and the report."""

REASONS = {
    "distinct": "It is the first page that was seen with this content.",
    "shared-content": "Other URLs of its group lead to the same content.",
    "content": "Its content is the same as another page's.",
    "content-but-for-noise": "It is the same as another page, but for what varies by itself.",
    "declaration-refused": "Its target does not match it, so the declaration was refused.",
    "near-duplicate": "It is close to another page but not the same, so both were kept.",
    "no-content": "It is empty, past a limit, or missed by the content selector, so it was kept.",
    "redirect": "It redirects.",
    "skipped": "It was not downloaded: a rule equates it with a page that was.",
    "notice": "It showed a notice, which had taken the place of several pages.",
    "no-page": "It gave no page.",
    "url": "It is grouped by its URL.",
    "declared": "It is grouped by its rel=canonical, taken on trust.",
    "verified": "It is grouped by its rel=canonical, which points to the same content.",
    "bytes": "It is grouped by the bytes of its body.",
}


def shown_reason(reason: str, has_aliases: bool) -> str:
    """``distinct`` says only that a page came first, which misleads once others have joined it.

    >>> shown_reason("distinct", True), shown_reason("distinct", False)
    ('shared-content', 'distinct')
    """
    return "shared-content" if reason == "distinct" and has_aliases else reason
