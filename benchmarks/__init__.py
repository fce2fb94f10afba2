"""Measurements, each a ratio taken side by side in one run. All traffic stays on loopback."""

import os

os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")
