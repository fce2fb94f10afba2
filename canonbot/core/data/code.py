"""The values in JavaScript, found by its brackets, colons and assignments. Nothing is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from canonbot.core.data.datum import ARGUMENT, MINOR, Container, Datum, Keys, below, is_prose
from canonbot.core.words import storable

# A string may lack its closing quote, so that no stretch of text is scanned twice.
_STRING = r"Q[^Q\\\n]*(?:\\.[^Q\\\n]*)*Q?"
_TOKEN = re.compile(
    "("
    + "|".join(_STRING.replace("Q", quote) for quote in "\"'")
    + r"|`[^`\\]*(?:\\.[^`\\]*)*`?)"
    + r"|(-?\.?\d[\w.]*|![01]\b|(?:true|false|null|undefined)\b(?![$.]))"
    + r"|([\w$]+(?:\.[\w$]+)*)"
    + r"|(=>|[=!<>]=+|(?<=[(,=:!&|?])/(?![*/])(?:[^/\\\n]|\\.){1,80}/|\S)",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_KEYWORDS = frozenset(("function", "if", "for", "while", "switch", "catch", "return", "typeof"))
_CLOSING = {"{": "}", "[": "]", "(": ")"}
_END = ("", "", "", "")


@dataclass(slots=True)
class _Scope:
    """The inside of one pair of brackets."""

    keys: Keys
    container: Container | None = None
    in_function: bool = False
    is_named: bool = False
    """A key or a variable with a real name leads to it. ``a`` and ``g.data`` are not names."""
    in_call: bool = False
    key: str = ""
    commas: int = 0

    @property
    def path(self) -> Keys:
        return below(self.keys, self.key)

    @property
    def has_name(self) -> bool:
        return self.is_named or len(self.key.partition(".")[0]) > 2


def values_in_code(code: str, parent: Container | None = None) -> Iterator[Datum]:
    """The literals of a script, and as minor values the stretches of program between them.

    >>> [(d.keys, d.text) for d in values_in_code('start({store: {phone: "01632", open: !0}})')]
    [(('start', 'store', 'phone'), '01632'), (('start', 'store', 'open'), '!0')]
    """
    tokens = _TOKEN.findall(code)
    scope, outer = _Scope((), parent), list[_Scope]()
    program: list[str] = []
    callee, opens_function, skips = "", False, False

    def program_so_far() -> Iterator[Datum]:
        if program:
            yield Datum(scope.path, " ".join(program), MINOR, scope.container)
            program.clear()

    for number, (string, literal, name, mark) in enumerate(tokens):
        following = tokens[number + 1] if number + 1 < len(tokens) else _END
        if skips:
            skips = False
        elif not mark and following[3] in (":", "="):
            if number and scope.key and tokens[number - 1][3] in (":", "="):
                program.append(":")  # a key that has no value of its own is kept in a path
            yield from program_so_far()
            scope.key, skips = _unquoted(string) if string else literal or name, True
        elif string or literal:
            text = _unquoted(string) if string else literal
            role = _role(scope, text, bool(string))
            yield Datum(scope.path, text, role, scope.container, scope.commas, bool(string))
        elif name and following[3] == "(" and name not in _KEYWORDS:
            callee = name
        elif mark in _CLOSING:
            yield from program_so_far()
            is_body = opens_function and mark == "{"
            container = Container(scope.container, below(scope.path, callee), mark, scope.commas)
            inner = _Scope(container.keys, container, scope.in_function or is_body)
            inner.is_named = scope.has_name and not is_body
            inner.in_call = bool(callee) or (scope.in_call and mark == "[" and not scope.key)
            if following[3] == _CLOSING[mark]:
                is_minor = inner.in_function or (mark == "(" and not callee)
                role = MINOR if is_minor else ""
                yield Datum(inner.keys, mark + _CLOSING[mark], role, scope.container)
            outer.append(scope)
            scope, callee, opens_function = inner, "", opens_function and not is_body
        elif mark and mark in "}]),;":
            yield from program_so_far()
            if mark in ",;":
                scope.key, scope.commas = "", scope.commas + 1
            elif outer:
                scope = outer.pop()
        else:
            opens_function |= name == "function" or (mark == "=>" and following[3] == "{")
            program.append(name or mark)
    yield from program_so_far()


def _role(scope: _Scope, text: str, is_string: bool) -> str:
    if scope.in_function and not scope.has_name and not is_prose(text):
        return MINOR
    return ARGUMENT if is_string and scope.in_call and not scope.key else ""


def _unquoted(string: str) -> str:
    text = string[1:].removesuffix(string[0])
    return storable(_ESCAPE.sub(_unescaped, text)) if "\\" in text else text


def _unescaped(found: re.Match[str]) -> str:
    if found[3] is None:
        return chr(int(found[1] or found[2], 16))
    return _ESCAPED.get(found[3], found[3])
