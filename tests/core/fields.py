"""Names and values of fields that look like a clock, an id or a fact of the request."""

from datetime import datetime

from hypothesis import strategies as st

TELLING_NAMES = """
depth depth_km ref referer max_retries redirects duration_days latency scraped_at seen
download_url size length id uuid token date server content_type price_from url
"""
NAMES = st.sampled_from(TELLING_NAMES.split()) | st.text("abc_", min_size=1, max_size=4)
NOW = datetime.now()
PRINTED = (
    st.sampled_from([None, "", 0, 1, 2, 0.6, 600, "XK-200", NOW, NOW.date(), NOW.strftime("%H:%M")])
    | st.sampled_from([int(NOW.timestamp()), NOW.replace(microsecond=0), NOW.strftime("%d/%m/%Y")])
    | st.integers(0, 1000)
    | st.uuids(version=4)
    | st.uuids(version=4).map(lambda value: f"/f/{value}.pdf")
    | st.binary(min_size=12, max_size=20).map(bytes.hex)
    | st.text("ab1 :", max_size=6)
)
