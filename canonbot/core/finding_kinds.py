"""The kinds of finding, in words for a site's owner who knows rel=canonical and not canonbot."""

from typing import NamedTuple


class Kind(NamedTuple):
    severity: str
    cause: str
    fix: str


KINDS = {
    "site-unreadable": Kind(
        "error",
        "Most URLs could not be read, so most of the site was not checked.",
        "Let the crawler in, or wait until the site is well, and crawl again.",
    ),
    "page-unreadable": Kind(
        "warning",
        "The URL gave an error or a challenge, so it was not checked.",
        "If it is meant to be public, repair it or let the crawler in.",
    ),
    "link-broken": Kind(
        "warning",
        "A link leads to a page that does not exist.",
        "Correct or remove the link, or redirect this URL.",
    ),
    "target-differs": Kind(
        "error",
        "rel=canonical points to a page with different content.",
        "Point it at the page's own URL, or search engines may drop the page.",
    ),
    "target-unverified": Kind(
        "info",
        "It could not be verified that rel=canonical points to the same content.",
        "Often none. Open both pages to compare them.",
    ),
    "target-first-page": Kind(
        "error",
        "rel=canonical on a later page of a list points to page 1.",
        "Point it at each page's own URL, with the page number.",
    ),
    "target-home": Kind(
        "error",
        "rel=canonical points to the home page, which has different content.",
        "Replace the template's fixed URL with each page's own.",
    ),
    "target-superset": Kind(
        "info",
        "rel=canonical points to a page that holds this one and more.",
        "None, if it is a view-all page or a print copy's original: RFC 6596 allows that.",
    ),
    "target-redirects": Kind(
        "warning",
        "rel=canonical points to a redirect.",
        "Point it at a URL that answers with the page itself.",
    ),
    "target-dead": Kind(
        "error",
        "rel=canonical points to a URL that gives an error, or no answer.",
        "Restore that page, or point it at a live URL.",
    ),
    "target-noindex": Kind(
        "warning",
        "rel=canonical points to a page that is marked noindex.",
        "Remove the mark, or point it at a page that may be indexed.",
    ),
    "target-barred": Kind(
        "warning",
        "rel=canonical points to a URL that robots.txt bars.",
        "Allow that URL in robots.txt, or point it at another.",
    ),
    "target-offsite": Kind(
        "info",
        "rel=canonical points to another site.",
        "None for syndicated content. Otherwise correct the host.",
    ),
    "target-http": Kind(
        "warning",
        "rel=canonical on an https page points to an http URL.",
        "Point it at the https URL.",
    ),
    "target-other-language": Kind(
        "warning",
        "rel=canonical points to a page in another language.",
        "Point it at each translation's own URL, and link them with hreflang.",
    ),
    "og-url-wrong": Kind(
        "warning",
        "og:url points to another page or a dead URL, and no rel=canonical overrides it.",
        "Put rel=canonical in the head. Correct og:url, unless shared links should lead there.",
    ),
    "chain": Kind(
        "warning",
        "rel=canonical points to a page that points to yet another.",
        "Point it straight at the last page with this content.",
    ),
    "chain-too-long": Kind(
        "error",
        "rel=canonical leads from page to page without end.",
        "Write a whole URL. A relative one may grow at each step.",
    ),
    "loop": Kind(
        "error",
        "rel=canonical leads round in a circle.",
        "Choose one of the pages, and point all of them at it.",
    ),
    "declaration-missing": Kind(
        "info",
        "The page has no rel=canonical.",
        "Add one in the head, so that copies with parameters point to the page.",
    ),
    "declaration-with-noindex": Kind(
        "warning",
        "The page is noindex, and its rel=canonical points to another.",
        "Remove the noindex, which may be passed on to that page.",
    ),
    "declaration-malformed": Kind(
        "error",
        "rel=canonical or og:url is not an http or https URL.",
        "Write a whole URL, with its scheme.",
    ),
    "declaration-empty": Kind(
        "warning", "rel=canonical or og:url is empty.", "Fill it in, or remove it."
    ),
    "declaration-relative": Kind(
        "info",
        "rel=canonical or og:url is a relative URL.",
        "Write a whole URL, so that a mirror does not point to itself.",
    ),
    "declaration-fragment": Kind(
        "info", "rel=canonical or og:url has a # part.", "Remove the # and what follows."
    ),
    "declaration-outside-head": Kind(
        "warning",
        "rel=canonical stands outside the head, where it is ignored.",
        "Move it, or remove the element that ends the head early.",
    ),
    "declaration-qualified": Kind(
        "warning",
        "rel=canonical has hreflang, lang, media or type, so it is ignored.",
        'Put those on a rel="alternate" link.',
    ),
    "declaration-repeated": Kind(
        "warning",
        "The page has rel=canonical or og:url more than once.",
        "Keep one. Often a theme and a plug-in both write it.",
    ),
    "declaration-conflict": Kind(
        "error",
        "The page names different URLs in rel=canonical, og:url or its Link header.",
        "Give the same URL in each, once.",
    ),
    "group-undeclared": Kind(
        "warning",
        "Several URLs show the same page, and none has rel=canonical.",
        "Put the same rel=canonical on all of them, or redirect them to one.",
    ),
    "group-disagrees": Kind(
        "warning",
        "Several URLs show the same page, and their rel=canonical differs.",
        "Put the same rel=canonical on all of them.",
    ),
    "near-duplicate": Kind(
        "info",
        "Another page has nearly the same content.",
        "None if the difference matters. If not, point rel=canonical on both at one.",
    ),
    "limit-exceeded": Kind(
        "warning",
        "The page is too large or too odd to be read, so it was not checked.",
        "Bring the page within the limit that the detail names.",
    ),
    "path-repeats": Kind(
        "warning",
        "A relative link leads to the same page at a longer URL, without end.",
        "Start the link with https:// if it is for another site, or else with a slash.",
    ),
    "validator-lies": Kind(
        "warning",
        "The page has changed, and its ETag, Last-Modified or lastmod has not.",
        "Derive what the detail names from the page's content, or leave it out.",
    ),
    "sitemap-lists-alias": Kind(
        "warning",
        "A sitemap lists a URL whose rel=canonical points to another.",
        "List the canonical URL; or, if this is it, correct its rel=canonical.",
    ),
    "sitemap-lists-dead": Kind(
        "error",
        "A sitemap lists a URL that gives an error.",
        "Restore the page, or take it off the sitemap.",
    ),
    "sitemap-lists-redirect": Kind(
        "warning",
        "A sitemap lists a URL that redirects.",
        "List the URL of the page itself, or take this one off the sitemap.",
    ),
    "sitemap-lists-noindex": Kind(
        "warning",
        "A sitemap lists a page that is marked noindex.",
        "Remove the mark, or take it off the sitemap.",
    ),
    "sitemap-unreadable": Kind(
        "warning",
        "A sitemap is dead, broken, too large or includes itself.",
        "Mend what the detail names. Split a large sitemap under an index.",
    ),
    "sitemap-left-out": Kind(
        "info",
        "A sitemap, or a part of one, is on another site and was not checked.",
        "None if that is meant. Otherwise correct the host.",
    ),
    "hreflang-to-alias": Kind(
        "warning",
        "An hreflang link leads to a redirect, or to a URL that is not canonical.",
        "Link to the translation's own canonical URL.",
    ),
    "hreflang-to-dead": Kind(
        "warning",
        "An hreflang link leads to a URL that gives an error.",
        "Restore the translation, or remove the link.",
    ),
    "hreflang-no-return": Kind(
        "warning",
        "A translation does not link back with hreflang.",
        "Add a link back on the translation that the detail names.",
    ),
    "amp-unpaired": Kind(
        "warning",
        "An AMP copy and its page do not name each other.",
        "The copy needs rel=canonical, and the page rel=amphtml. Mend the one in the detail.",
    ),
    "redirect-chain": Kind(
        "warning",
        "The URL redirects to another redirect.",
        "Redirect straight to the end of the chain.",
    ),
    "link-to-alias": Kind(
        "info",
        "Links lead to a permanent redirect, or to a copy of a page.",
        "Change the links on the pages that lead here.",
    ),
}
