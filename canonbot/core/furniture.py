"""Removing what surrounds a page's content: navigation, breadcrumbs, header, footer, sidebar.

Furniture is known by structure. The same tags inside an article or the main element are content,
and so is anything that holds the main element or the page's heading.
"""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from canonbot.core.money import holds_money

_CANDIDATES = "nav,header,footer,aside,main,h1,textarea,[role],[class*=crumb i],[id*=crumb i]"
_ROLES = {
    "navigation": "nav",
    "search": "nav",
    "banner": "header",
    "contentinfo": "footer",
    "complementary": "aside",
    "main": "main",
}
_HEADINGS = frozenset(("h2", "h3", "h4", "h5", "h6"))
_MAX_UNLINKED_TRAIL = 150
_MAX_FORM_TEXT = 600
_MAX_DRAFT_TEXT = 40


def remove_furniture(tree: LexborHTMLParser) -> None:
    found: dict[str, list[LexborNode]] = {}
    for node in tree.body.css(_CANDIDATES) if tree.body else ():
        found.setdefault(_part(node), []).append(node)
    if found.keys() <= {"", "main", "h1"}:
        return

    headings = found.get("h1", [])
    headings = [node for node in headings if not _is_logo(node)] or headings
    protected = _with_ancestors([*found.get("main", ()), *headings])
    enclosing = _Enclosing()
    furniture = [node for node in found.get("trail", ()) if _is_trail(node)]
    for part in ("nav", "header", "footer", "aside"):
        furniture += (node for node in found.get(part, ()) if _frames(part, node, enclosing))
    forms = {form.mem_id: form for node in found.get("textarea", ()) if (form := _form_of(node))}
    for form in forms.values():
        furniture += _comment_form(form)
    for node in furniture:
        if node.mem_id not in protected:
            node.decompose(recursive=False)


def _part(node: LexborNode) -> str:
    tag, attrs = node.tag or "", node.attrs
    if tag in ("h1", "main", "textarea"):
        return tag
    role = _ROLES.get(attrs.sget("role"))
    names = attrs.sget("class") + attrs.sget("id") + attrs.sget("aria-label")
    if role != "main" and "breadcrumb" in names.lower():
        return "trail"
    return role or (tag if tag in ("nav", "header", "footer", "aside") else "")


def _is_logo(heading: LexborNode) -> bool:
    link = heading.css_first("a[href]")
    return link is not None and link.text(strip=True) == heading.text(strip=True)


def _is_trail(node: LexborNode) -> bool:
    """A class such as ``has-breadcrumbs`` also stands on wrappers that hold far more."""
    text = node.text(strip=True)
    links = node.css("a")
    unlinked = len(text) - sum(len(link.text(strip=True)) for link in links)
    return unlinked <= _MAX_UNLINKED_TRAIL and not holds_money(text) and not node.css_first("h2,h3")


def _frames(part: str, node: LexborNode, enclosing: "_Enclosing") -> bool:
    within = enclosing.of(node)
    if within == "content" or (within == "section" and part in ("header", "footer")):
        return False
    return part != "aside" or not _is_an_offer(node)


def _is_an_offer(node: LexborNode) -> bool:
    """Shops put the price and the button to buy in an ``<aside>``."""
    if node.css_first("[itemprop=price]"):
        return True
    return node.css_first("button,[type=submit]") is not None and holds_money(node.text())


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


class _Enclosing:
    """Whether a node lies in content, in a section or in neither. No ancestor is visited twice."""

    def __init__(self) -> None:
        self._known: dict[int, str] = {}

    def of(self, start: LexborNode) -> str:
        unknown = []
        node = start.parent
        while node is not None and node.is_element_node and node.mem_id not in self._known:
            unknown.append(node)
            node = node.parent
        within = self._known.get(node.mem_id, "") if node is not None else ""
        for node in reversed(unknown):
            if node.tag in ("article", "main") or node.attrs.sget("role") in ("article", "main"):
                within = "content"
            elif node.tag == "section":
                within = within or "section"
            self._known[node.mem_id] = within
        return within
