"""Sites with enough aliases to learn URL rules from."""

from testsite.site import Site, links, prose
from testsite.sites.template import article, page


def shop(products: int = 300) -> Site:
    """Five addresses for each product. ``view`` is idle there, but chooses a manual's chapter."""
    site = Site()
    for number in range(1, products + 1):
        topic, path = f"Product {number}", f"/product/{number}"
        content = page(article(topic, f"<p>Price: ${number}.50</p>"), path)
        view = ("grid", "list", "wide")[number % 3]
        for address in (
            path,
            f"{path}/",
            f"{path}?ref=mail",
            f"{path}?view={view}",
            f"/p/{number}",
        ):
            site.add(address, content, topic)
    for number in range(1, 6):
        for view in ("grid", "list", "wide"):
            path = f"/manual/{number}?view={view}"
            site.add(path, page(f"<h1>Manual {number}</h1><p>{prose(path)}</p>"), path)
    return site


def turncoat(pages: int = 150, holds_for: int = 100) -> Site:
    """``?edition=b`` changes nothing for the first hundred pages, and then begins to matter."""
    site = Site()
    for number in range(1, pages + 1):
        topic, path = f"Report {number}", f"/report/{number}"
        extra = "" if number <= holds_for else "<p>With an appendix.</p>"
        onward = links([f"{path}?edition=b", *[f"/report/{number + 1}"] * (number < pages)])
        site.add(
            path, page(article(topic), around=f"<nav>{onward}</nav>"), topic, linked=number == 1
        )
        site.add(f"{path}?edition=b", page(article(topic, extra)), topic + extra, linked=False)
    return site


def blog(posts: int = 30, comments: int = 4) -> Site:
    """Every comment has a reply link, which leads to the same post."""
    site = Site()
    for number in range(posts):
        topic = f"Post {number}"
        path = f"/{2020 + number % 5}/{'-'.join(prose(topic).lower().split()[:3])}/"
        ids = range(number * comments, (number + 1) * comments)
        thread = "".join(
            f'<li>{prose(i, 1)} <a rel="nofollow" href="{path}?reply={i}#form">Reply</a></li>'
            for i in ids
        )
        for address, heading in {
            path: "Comment",
            **{f"{path}?reply={i}": f"Reply to {i}" for i in ids},
        }.items():
            form = f"<h3>{heading}</h3><form><textarea></textarea><button>Send</button></form>"
            content = page(f"{article(topic)}<ol>{thread}</ol>{form}", path)
            site.add(address, content, topic, linked=address == path)
    return site
