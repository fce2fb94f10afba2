"""How much of a page is read. A page past a limit is kept, with a finding, and never merged."""

MAX_BODY_SIZE = 16 * 2**20
MAX_JSON_SIZE = 2 * 2**20
"""A larger JSON or XML reply is compared as bytes. So is a file past one of the next seven."""
MAX_XML_TAGS = 10_000
MAX_XML_DEPTH = 100
MAX_CONTAINER_SIZE = 16 * 2**20
MAX_INFLATED = 64 * 2**20
MAX_MEMBERS = 10_000
MAX_PDF_VALUES = 100_000
MAX_PDF_OBJECT_STREAMS = 2 * 2**20

MAX_TAGS = 150_000
MAX_DEPTH = 1_000
MAX_ATTRIBUTES = 2_000
MAX_REOPENED = 2_000_000
"""Formatting elements left open, times the tags in the page."""
MAX_NAMES = 30_000
MAX_STRAY_TEXT = 200_000_000
"""The pieces of text in a table and outside its cells, times their length together."""
MAX_STACKED = 32
"""Nesting among the elements whose whole text is read, each time over again."""
MAX_DECLARATIONS = 50
MAX_HEADER_LENGTH = 64 * 2**10
MAX_URL_LENGTH = 8 * 2**10

TOO_MANY = f"more than {MAX_TAGS:,} elements"
TOO_DEEP = f"elements nested deeper than {MAX_DEPTH:,}"
TOO_WIDE = f"a tag with more than {MAX_ATTRIBUTES:,} attributes"
TOO_OPEN = "too many formatting elements left open"
TOO_VARIED = f"more than {MAX_NAMES:,} different names of tags and attributes"
TOO_STRAY = "too much text in a table outside its cells"
TOO_STACKED = f"headings, boilerplate, options or code nested deeper than {MAX_STACKED}"


class PastLimit(Exception):
    """Its text names the limit."""
