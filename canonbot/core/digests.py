"""Fingerprints that are the same in every process. They are part of the stored format."""

from collections.abc import Iterable

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest


def digest(*parts: str) -> str:
    """128 bits, for anything whose collision would merge two pages."""
    return xxh3_128_hexdigest("\x1f".join(parts).encode("utf-8", "surrogatepass"))


def digest_long(parts: Iterable[str], separator: bytes = b"\x1f") -> str:
    """As ``digest``, but encodes each part alone: one wide character slows only its own part."""
    return digest_bytes(separator.join([part.encode("utf-8", "surrogatepass") for part in parts]))


def short_digest(*parts: str) -> str:
    """64 bits, for keys that only suggest where to look."""
    return xxh3_64_hexdigest("\x1f".join(parts).encode("utf-8", "surrogatepass"))


def digest_bytes(data: bytes) -> str:
    return xxh3_128_hexdigest(data)
