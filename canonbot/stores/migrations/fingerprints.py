"""A page's digest as format 1 worked it out. It must not change.

It serves only to recognise a page in an upgraded state whose old body has left the spool.
"""

import re

from canonbot.core.content.document import Document, select
from canonbot.core.content.elements import (
    EMBEDS,
    LINKS,
    RELATIVE_FILE,
    annotations_of,
    hidden_data_of,
    own_values_of,
    sources_of,
)
from canonbot.core.digests import digest_long
from canonbot.core.pages import Page, Reader

_ANNOTATED = '[itemprop],[style*="url("],[data-price],[aria-checked=true],[onclick]'
_OTHERS = ("input", "pre", "time", "param", "form", "table")
_RELATIVE = re.compile(r"\n(?![/#\s]|[a-zA-Z]+:)(?:(\?)|.)")


def is_of_format_1(old: Page, page: Page) -> bool:
    """Whether an old page's digest was worked out in another way than this page's."""
    assert page.content is not None and old.content is not None
    return old.content.format < page.content.format and bool(page.encoding)


def digest_in_format_1(reader: Reader, page: Page, data: bytes) -> str:
    body = reader.body(page, data, streams=False)
    document = body.document
    elements = [node for root in body.roots for node in root.traverse() if node.is_element_node]
    references: list[str | None] = []
    lazy: list[str | None] = []
    values: list[str] = []
    for node in elements:
        tag, attrs = node.tag or "", node.attributes
        if tag in LINKS:
            references.append(attrs.get("href"))
        elif tag in EMBEDS:
            for name in sources_of(attrs):
                (references if "src" in name or name == "data" else lazy).append(attrs[name])
        elif tag in _OTHERS or "-" in tag or (tag == "option" and "selected" in attrs):
            found = (*own_values_of(node, attrs, document), *annotations_of(node, attrs, document))
            values += (value for _, value in found)
    for node in (node for root in body.roots for node in select(root, _ANNOTATED)):
        values += (value for _, value in annotations_of(node, node.attributes, document))
    if body.thin:
        values += (value for node in elements for _, value in hidden_data_of(node))
    text = "\0".join(root.text(separator="\0", strip=True, skip_empty=True) for root in body.roots)
    text = re.sub("[ \n\t\r\f\xa0]+", " ", text)
    meta = [f"{name}={value}" for name, value in body.meta]
    scripts = digest_long(body.scripts, b"\n") if body.thin else ""
    located = _located(references, lazy, document)
    return digest_long((text, *located, *values, *body.data, *meta, scripts))


def _located(references: list[str | None], lazy: list[str | None], document: Document) -> list[str]:
    lines, more = ("\n" + "\n".join(filter(None, side)) for side in (references, lazy))
    bases = {query or "./" for query in _RELATIVE.findall(lines)}
    if RELATIVE_FILE.search(more):
        bases.add("./")
    everything = (lines + more).replace(f"\n{document.origin}/", "\n/")
    return [everything, *map(document.locate, sorted(bases))]
