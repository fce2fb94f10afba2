"""The markup that most pages of the test sites share."""

from testsite.site import html, prose

NAV = '<nav><a href="#top">Top</a> Catalogue About</nav>'


def article(topic: str, extra: str = "") -> str:
    return f"<h1>{topic}</h1><p>{prose(topic)}</p>{extra}<p>{prose((topic, 2), 2)}</p>"


def page(content: str, canonical: str | None = None, head: str = "", around: str = "") -> str:
    body = (
        f"<header>The Field Store{NAV}</header>{around}<main><article>{content}</article></main>"
        "<footer>Open every weekday</footer>"
    )
    title = content.partition("<h1>")[2].partition("</h1>")[0]
    return html(body, canonical, title, head)
