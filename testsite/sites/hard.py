"""Pages that differ yet must merge, beside pages that barely differ yet must stay apart."""

from testsite.site import Site
from testsite.sites.hard_aliases import add_aliases, add_noisy_aliases, add_url_aliases
from testsite.sites.hard_variants import add_changing_variants, add_url_variants, add_variants


def hard() -> Site:
    site = Site()
    add_aliases(site)
    add_noisy_aliases(site)
    add_url_aliases(site)
    add_variants(site)
    add_changing_variants(site)
    add_url_variants(site)
    return site
