"""A list that is kept on disk once it is large."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar

from msgspec import json

_T = TypeVar("_T")
_IN_MEMORY = 1 << 20
_encode = json.Encoder().encode


class ValueSpool(Generic[_T]):
    """Append every value first; then read them, any number of times."""

    def __init__(self, kind: type[_T]) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._decode = json.Decoder(kind).decode

    def append(self, value: _T) -> None:
        self._file.write(_encode(value) + b"\n")

    def __iter__(self) -> Iterator[_T]:
        self._file.seek(0)
        return map(self._decode, self._file)

    def close(self) -> None:
        self._file.close()
