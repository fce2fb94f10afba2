"""Removing what surrounds a page's content: navigation, breadcrumbs, header, footer, sidebar.

Boilerplate is known by structure. The same tags inside an article or the main element are content,
and so is anything that holds the main element or the page's heading. With no main element to say
where the content is, less is taken for boilerplate.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, filterfalse, islice

from selectolax.lexbor import LexborNode

from canonbot.core.content.document import Document, ancestors, refuse_stacked, select
from canonbot.core.content.money import holds_money
from canonbot.core.content.streaming import is_streamed
from canonbot.core.words import DIGITS

_BOILERPLATE_TAGS = ("nav", "header", "footer", "aside")
_READ_WHOLE = (*_BOILERPLATE_TAGS, "trail", "h1")
_HOLDS_CONTENT = ("article", "main")
_NAMED = '[role],[class*=crumb i],[id*=crumb i],a[href="/"]'
_SHOWN_IN_A_FORM = "select,img,[checked],[readonly]"
_CRUMB_SEPARATORS = frozenset((">", ">>", "->", "»", "›", "→", "＞"))
_ROLES = {
    "navigation": "nav",
    "search": "nav",
    "banner": "header",
    "contentinfo": "footer",
    "complementary": "aside",
    "main": "main",
    "article": "article",
}
_HEADINGS = frozenset(("h2", "h3", "h4", "h5", "h6"))
_MAX_ANCESTORS = 100
_MAX_CRUMBS = 12
_MAX_UNLINKED_TRAIL = 150
_MAX_OFFER_TEXT = 1_000
_MAX_PRICE_BOX_TEXT = 200
MAX_PROSE = 400
_MAX_FORM_DEPTH = 8
_MAX_FORM_TEXT = 600
_MAX_DRAFT_TEXT = 40


def remove_boilerplate(document: Document) -> list[LexborNode]:
    """Return what was removed. A hidden part of the body may hold content."""
    found: dict[str, list[LexborNode]] = defaultdict(list)
    body = document.body
    for node in select(body, _NAMED):
        found[_part(node)].append(node)
    mains = [*document.tags("main"), *found["main"]]
    refuse_stacked([node for part in _READ_WHOLE for node in (*document.tags(part), *found[part])])

    boilerplate = [
        *filter(_is_trail, found["trail"]),
        *_frame(document, found, bool(mains)),
        *_comment_forms(document),
    ]
    for link in found["home"]:
        boilerplate += _crumbs_after(link)
    headings = document.tags("h1")
    protected = _with_ancestors([*mains, *(list(filterfalse(_is_logo, headings)) or headings)])
    removed = {node.mem_id: node for node in boilerplate if node.mem_id not in protected}
    for node in removed.values():
        node.decompose(recursive=False)
    return list(removed.values())


def _frame(
    document: Document, by_role: dict[str, list[LexborNode]], has_main: bool
) -> Iterator[LexborNode]:
    """The navigation, header, footer and sidebar that stand outside the content."""
    roles = {node.mem_id for role in _HOLDS_CONTENT for node in by_role[role]}
    streamed = {node.mem_id for node in filter(is_streamed, document.body.iter())}
    for part in _BOILERPLATE_TAGS:
        holders = roles if part == "nav" else roles | streamed
        tagged = [node for node in document.tags(part) if _is_outside_content(part, node, holders)]
        yield from tagged if has_main else _boilerplate_without_main(part, tagged, document)
        yield from (node for node in by_role[part] if _is_outside_content(part, node, holders))


def _comment_forms(document: Document) -> Iterator[LexborNode]:
    around = (islice(ancestors(node), _MAX_FORM_DEPTH) for node in document.tags("textarea"))
    forms = list({n.mem_id: n for n in chain.from_iterable(around) if n.tag == "form"}.values())
    refuse_stacked(forms)
    return chain.from_iterable(map(_comment_form, forms))


def _boilerplate_without_main(
    part: str, nodes: list[LexborNode], document: Document
) -> list[LexborNode]:
    """Only the first header and last footer count, as cards have their own.

    A header or nav that holds prose is kept: it may be an unclosed tag with the content inside.
    """
    if part == "header":
        nodes = nodes[:1] if document.starts_earlier("header", "h1") else []
    if part == "footer":
        return [node for node in nodes[-1:] if not _is_an_offer(node)]
    return nodes if part == "aside" else [node for node in nodes if not _holds_prose(node)]


def _holds_prose(node: LexborNode) -> bool:
    return sum(len(paragraph.text(strip=True)) for paragraph in select(node, "p")) > MAX_PROSE


def _part(node: LexborNode) -> str:
    attrs = node.attributes
    role = _ROLES.get(str(attrs.get("role")), "home" if attrs.get("href") == "/" else "")
    names = f"{attrs.get('class')} {attrs.get('id')} ".lower()
    # A name may end in "crumb" or "crumbs". One such as "crumb-cake" is a baker's.
    names_a_trail = "breadcrumb" in names or "crumb " in names.replace("crumbs ", "crumb ")
    return "trail" if role not in _HOLDS_CONTENT and names_a_trail else role


def _is_logo(heading: LexborNode) -> bool:
    link = heading.css_first("a[href]")
    return link is not None and link.text(strip=True) == heading.text(strip=True)


def _is_trail(node: LexborNode) -> bool:
    """A class such as ``has-breadcrumbs`` also stands on wrappers that hold far more."""
    text = node.text(strip=True, separator=" ", skip_empty=True)
    unlinked = len(text) - len(_linked_text(node))
    return unlinked <= _MAX_UNLINKED_TRAIL and not holds_money(text) and not select(node, "h2,h3")


def _crumbs_after(home: LexborNode) -> Iterator[LexborNode]:
    """The links of a trail that has no name: ``Home > Tea > Green``. Its unlinked end stays."""
    following = list(islice(_siblings_after(home), _MAX_CRUMBS * 2 + 1))
    steps = zip(following[::2], following[1::2], following[2::2], strict=False)
    for separator, link, rest in steps:
        is_a_step = str(separator.text_content).strip() in _CRUMB_SEPARATORS and link.tag == "a"
        if not (is_a_step and rest.text(strip=True)):
            return
        yield from (separator, link)


def _siblings_after(node: LexborNode) -> Iterator[LexborNode]:
    while node.next is not None:
        node = node.next
        yield node


def _is_outside_content(part: str, node: LexborNode, holders: set[int]) -> bool:
    """``holders`` are the elements other than ``article`` and ``main`` that hold content."""
    if part == "nav" and "breadcrumb" in str(node.attributes.get("aria-label")).lower():
        return True
    tags = (*_HOLDS_CONTENT, "section") if part in ("header", "footer") else _HOLDS_CONTENT
    for depth, outer in enumerate(ancestors(node)):
        if outer.tag in tags or outer.mem_id in holders or depth == _MAX_ANCESTORS:
            return False
    return part != "aside" or not _is_an_offer(node)


def _is_an_offer(node: LexborNode) -> bool:
    """A price with a button to buy, or with little else. One inside a link is another page's."""
    if select(node, "[itemprop=price]"):
        return True
    text = node.text(strip=True, separator=" ", skip_empty=True)
    if select(node, "button,[type=submit]"):
        return holds_money(text[:_MAX_OFFER_TEXT])
    if len(text) > _MAX_PRICE_BOX_TEXT:
        return False
    linked = _linked_text(node)
    return holds_money(text) and DIGITS.findall(text) != DIGITS.findall(linked)


def _linked_text(node: LexborNode) -> str:
    return " ".join(
        link.text(strip=True, separator=" ", skip_empty=True) for link in select(node, "a")
    )


def _comment_form(form: LexborNode) -> list[LexborNode]:
    """The form and its heading, if the form asks for text and shows nothing of its own."""
    text = form.text(strip=True)
    if len(text) > _MAX_FORM_TEXT or holds_money(text) or form.css_first(_SHOWN_IN_A_FORM):
        return []
    if any(len(box.text(strip=True)) > _MAX_DRAFT_TEXT for box in form.css("textarea")):
        return []
    before = form.prev
    while before is not None and (before.is_empty_text_node or before.is_comment_node):
        before = before.prev
    return [form, before] if before is not None and before.tag in _HEADINGS else [form]


def _with_ancestors(nodes: list[LexborNode]) -> set[int]:
    ids: set[int] = set()
    for node in nodes:
        for step in chain([node], ancestors(node)):
            if step.mem_id in ids:
                break
            ids.add(step.mem_id)
    return ids
