"""The values in JavaScript, found by its brackets, colons and assignments. Nothing is run."""

import re
from dataclasses import dataclass
from itertools import pairwise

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
_SEPARATORS = frozenset("{}[](),;")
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
    is_waiting: bool = False
    """Nothing has followed its key yet."""
    commas: int = 0

    @property
    def path(self) -> Keys:
        return below(self.keys, self.key)

    @property
    def has_name(self) -> bool:
        return self.is_named or len(self.key.partition(".")[0]) > 2


def values_in_code(code: str, parent: Container | None = None) -> list[Datum]:
    """The literals of a script, and as minor values the stretches of program between them.

    >>> [(d.keys, d.text) for d in values_in_code('start({store: {phone: "01632", open: !0}})')]
    [(('start', 'store', 'phone'), '01632'), (('start', 'store', 'open'), '!0')]
    """
    reader = _Reader(parent)
    tokens = _TOKEN.findall(code)
    for (string, literal, name, mark), (_, _, _, following) in pairwise([*tokens, _END]):
        if mark:
            reader.read_mark(mark, following)
        elif following in (":", "="):
            reader.read_key(_unquoted(string) + literal + name)
        elif name:
            reader.read_name(name, following)
        else:
            reader.read_value(_unquoted(string) + literal, is_string=bool(string))
    reader.end_statement()
    return reader.found


class _Reader:
    def __init__(self, parent: Container | None) -> None:
        self.found: list[Datum] = []
        self._scope = _Scope((), parent)
        self._outer: list[_Scope] = []
        self._program: list[str] = []
        """The names and marks since the last value, key or bracket."""
        self._callee = ""
        self._opens_function = False
        self._is_after_key = False

    def end_statement(self) -> None:
        if self._program:
            scope = self._scope
            self.found.append(Datum(scope.path, " ".join(self._program), MINOR, scope.container))
            self._program.clear()

    def read_key(self, key: str) -> None:
        if self._scope.is_waiting:
            self._program.append(":")  # a key that has no value of its own is kept in a path
        self.end_statement()
        self._scope.key, self._scope.is_waiting, self._is_after_key = key, True, True

    def read_value(self, text: str, is_string: bool) -> None:
        scope = self._scope
        role, scope.is_waiting = _role(scope, text, is_string), False
        self.found.append(Datum(scope.path, text, role, scope.container, scope.commas, is_string))

    def read_name(self, name: str, following: str) -> None:
        self._scope.is_waiting = False
        if following == "(" and name not in _KEYWORDS:
            self._callee = name
        else:
            self._opens_function |= name == "function"
            self._program.append(name)

    def read_mark(self, mark: str, following: str) -> None:
        if self._is_after_key:  # its colon or its equals sign
            self._is_after_key = False
            return
        self._scope.is_waiting = False
        if mark not in _SEPARATORS:
            self._opens_function |= (mark, following) == ("=>", "{")
            self._program.append(mark)
            return
        self.end_statement()
        if mark in _CLOSING:
            self._open(mark, is_empty=following == _CLOSING[mark])
        elif mark in ",;":
            self._scope.key, self._scope.commas = "", self._scope.commas + 1
        elif self._outer:
            self._scope = self._outer.pop()

    def _open(self, mark: str, is_empty: bool) -> None:
        scope, callee = self._scope, self._callee
        is_body = self._opens_function and mark == "{"
        container = Container(scope.container, below(scope.path, callee), mark, scope.commas)
        inner = _Scope(container.keys, container, scope.in_function or is_body)
        inner.is_named = scope.has_name and not is_body
        inner.in_call = bool(callee) or (scope.in_call and (mark, scope.key) == ("[", ""))
        if is_empty:
            role = MINOR if inner.in_function or (mark, callee) == ("(", "") else ""
            self.found.append(Datum(inner.keys, mark + _CLOSING[mark], role, scope.container))
        self._outer.append(scope)
        self._scope, self._callee = inner, ""
        self._opens_function &= not is_body


def _role(scope: _Scope, text: str, is_string: bool) -> str:
    if scope.in_function and not scope.has_name and not is_prose(text):
        return MINOR
    return ARGUMENT if is_string and scope.in_call and not scope.key else ""


def _unquoted(string: str) -> str:
    text = string[1:].removesuffix(string[:1])
    return storable(_ESCAPE.sub(_unescaped, text)) if "\\" in text else text


def _unescaped(found: re.Match[str]) -> str:
    if found[3] is None:
        return chr(int(found[1] or found[2], 16))
    return _ESCAPED.get(found[3], found[3])
