"""Removing what surrounds a page's content: navigation, breadcrumbs, header, footer, sidebar.

Furniture is known by structure. The same tags inside an article or the main element are content,
and so is anything that holds the main element or the page's heading.
"""

from selectolax.lexbor import LexborNode

from canonbot.core.document import Document, select
from canonbot.core.money import holds_money

_FRAMES = ("nav", "header", "footer", "aside")
_HOLDS_CONTENT = ("article", "main")
_NAMED = "[role],[class*=crumb i],[id*=crumb i]"
_ROLES = {
    "navigation": "nav",
    "search": "nav",
    "banner": "header",
    "contentinfo": "footer",
    "complementary": "aside",
    "main": "main",
}
_HEADINGS = frozenset(("h2", "h3", "h4", "h5", "h6"))
_MAX_ANCESTORS = 100
_MAX_UNLINKED_TRAIL = 150
_MAX_OFFER_TEXT = 1_000
_MAX_FORM_TEXT = 600
_MAX_DRAFT_TEXT = 40


def remove_furniture(document: Document) -> None:
    found = {tag: list(document.tags(tag)) for tag in (*_FRAMES, "main", "h1", "textarea")}
    for node in select(body, _NAMED) if (body := document.tree.body) else ():
        if part := _part(node):
            found.setdefault(part, []).append(node)

    furniture = [node for node in found.get("trail", ()) if _is_trail(node)]
    for part in _FRAMES:
        furniture += [node for node in found[part] if _frames(part, node)]
    forms = {form.mem_id: form for node in found["textarea"] if (form := _form_of(node))}
    for form in forms.values():
        furniture += _comment_form(form)
    if furniture:
        headings = found["h1"]
        if len(headings) > 1:
            headings = [node for node in headings if not _is_logo(node)] or headings
        protected = _with_ancestors([*found["main"], *headings])
        for node in {node.mem_id: node for node in furniture}.values():
            if node.mem_id not in protected:
                node.decompose(recursive=False)


def _part(node: LexborNode) -> str | None:
    attrs = node.attrs
    role = _ROLES.get(attrs.sget("role"))
    is_trail = role != "main" and "breadcrumb" in (attrs.sget("class") + attrs.sget("id")).lower()
    return "trail" if is_trail else role


def _is_logo(heading: LexborNode) -> bool:
    link = heading.css_first("a[href]")
    return link is not None and link.text(strip=True) == heading.text(strip=True)


def _is_trail(node: LexborNode) -> bool:
    """A class such as ``has-breadcrumbs`` also stands on wrappers that hold far more."""
    text = node.text(strip=True)
    links = node.css("a")
    unlinked = len(text) - sum(len(link.text(strip=True)) for link in links)
    return unlinked <= _MAX_UNLINKED_TRAIL and not holds_money(text) and not node.css_first("h2,h3")


def _frames(part: str, node: LexborNode) -> bool:
    if part == "nav" and "breadcrumb" in node.attrs.sget("aria-label").lower():
        return True
    ancestor = node.parent
    for _ in range(_MAX_ANCESTORS):
        if ancestor is None or (tag := ancestor.tag) == "body":
            break
        if tag in _HOLDS_CONTENT or ancestor.attrs.get("role") in _HOLDS_CONTENT:
            return False
        if tag == "section" and part in ("header", "footer"):
            return False
        ancestor = ancestor.parent if ancestor.tag != "html" else None
    else:
        return False
    return part != "aside" or not _is_an_offer(node)


def _is_an_offer(node: LexborNode) -> bool:
    """Shops put the price and the button to buy in an ``<aside>``."""
    if node.css_first("[itemprop=price]"):
        return True
    return node.css_first("button,[type=submit]") is not None and holds_money(
        node.text(strip=True, separator=" ")[:_MAX_OFFER_TEXT]
    )


def _form_of(textarea: LexborNode) -> LexborNode | None:
    node = textarea.parent
    for _ in range(8):
        if node is None or node.tag == "form":
            return node
        node = node.parent
    return None


def _comment_form(form: LexborNode) -> list[LexborNode]:
    """The form and its heading, if the form asks for text and shows nothing of its own."""
    text = form.text(strip=True)
    if len(text) > _MAX_FORM_TEXT or holds_money(text) or form.css_first("select,img,[checked]"):
        return []
    if any(len(box.text(strip=True)) > _MAX_DRAFT_TEXT for box in form.css("textarea")):
        return []
    if not form.css_first("button,[type=submit],[type=image]") and form.css_first("[readonly]"):
        return []
    before = form.prev
    while before is not None and (before.is_empty_text_node or before.is_comment_node):
        before = before.prev
    return [form, before] if before is not None and before.tag in _HEADINGS else [form]


def _with_ancestors(nodes: list[LexborNode]) -> set[int]:
    ids: set[int] = set()
    for start in nodes:
        node: LexborNode | None = start
        while node is not None and node.mem_id not in ids:
            ids.add(node.mem_id)
            node = node.parent
    return ids
