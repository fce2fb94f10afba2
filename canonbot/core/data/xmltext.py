"""XML as the JSON that holds all the same, in the same order."""

import json
from typing import Any
from xml.parsers import expat

from canonbot.core import limits


def xml_as_json(data: bytes) -> str | None:
    """None if it is not well-formed, is past a limit, or has a DOCTYPE, which may define entities.

    An element is a list under its name. Prefixes and their ``xmlns`` attributes stay as written.

    >>> xml_as_json(b'<p id="7">Green <b>tea</b><br/></p>')
    '[{"p": [{"@id": "7"}, "Green ", {"b": ["tea"]}, {"br": [true]}]}]'
    """
    if data.count(b"<") > limits.MAX_XML_TAGS:  # such as a sitemap, which is slow to compare
        return None
    open_lists: list[list[Any]] = [[]]

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(open_lists) > limits.MAX_XML_DEPTH:
            raise ValueError("too deep")
        entries = [{f"@{key}": value for key, value in attributes.items()}] if attributes else []
        open_lists[-1].append({name: entries})
        open_lists.append(entries)

    def end(name: str) -> None:
        entries = open_lists.pop()
        if not entries:  # an empty list could be excused as a blank, and <soldOut/> is none
            entries.append(True)

    def refuse(*doctype: object) -> None:
        raise ValueError("a DOCTYPE")

    parser = expat.ParserCreate()
    parser.buffer_text, parser.buffer_size = True, len(data) + 1
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: open_lists[-1].append(text)
    parser.CommentHandler = lambda text: open_lists[-1].append({"#comment": text})
    parser.ProcessingInstructionHandler = lambda to, text: open_lists[-1].append({f"?{to}": text})
    parser.StartDoctypeDeclHandler = refuse
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError):  # the last is for an unknown encoding
        return None
    return json.dumps(open_lists[0], ensure_ascii=False)
