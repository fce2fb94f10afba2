"""Sites with known contents, a server for them, and a spider that scores each strategy."""

import os

# Scrapy's cookie middleware would download the public suffix list; these crawls stay on loopback.
os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")
