"""Hiding the credentials in URLs, for the files that are made to be passed on.

A secret becomes ``***`` and a mark. Equal secrets get equal marks, so two URLs stay two URLs. The
key of the marks is never stored, so a guessed password cannot be checked against one.
"""

import re
import secrets
from functools import lru_cache
from hashlib import blake2s

_KEY = secrets.token_bytes(32)

_NAME = r"""
    (?: secret | passw | passphrase | passcode | token | credential | signature | authori[sz] )
        [\w.-]{0,40}
    # These end a name: "apiKey", but not "keyword" or "author".
  | (?: key | pwd | auth | jwt | hmac | sess | session ) (?: [_-]? (?: id | \d+ ) )?
    # These are a whole word: "db_pass", but not "newsid".
  | (?: (?<![a-z]) | (?<=%3F) ) (?: pass | sid | sig | otp )
"""
_SECRET = re.compile(
    rf"""
    # A parameter, also as "user[token]=", or in a URL that is another parameter's value.
    ( (?:{_NAME}) (?: \] | %5D )? (?: = | %(?:25)*3D ) )
        (?! \*\*\* | \{{x\}} | \*(?:[&\s]|$) ) ( [^&\#\s"<>]* [^&\#\s"<>,;)] )
    # A user and password. A long text may be cut before the "@".
  | ( // ) (?! \*\*\* ) ( [^/?\#\s"<>]+ (?=@) | [^/?\#\s"<>:]+ : [^/?\#\s"<>…]+ (?=…) )
  | ( %2F%2F ) (?! \*\*\* ) ( (?: (?!%2F) [^/&\s"<>] )+ ) (?=%40)
    # A long text was cut inside a value, so its name is unknown.
  | ^ ( … ) ( [\w.~%+=:-]+ ) (?= [&@…"] | $ )
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_SIGNS = re.compile("[=%@…]")


@lru_cache(maxsize=1024)
def without_secrets(text: str) -> str:
    """
    >>> without_secrets("see https://ann:pw@h/a?api_key=k1&page=2")  # doctest: +ELLIPSIS
    'see https://***...@h/a?api_key=***...&page=2'
    """
    return _SECRET.sub(_hide, text) if _SIGNS.search(text) else text


def _hide(found: re.Match[str]) -> str:
    before, secret = filter(None, found.groups())
    mark = blake2s(secret.encode("utf-8", "surrogatepass"), key=_KEY, digest_size=5)
    return f"{before}***{mark.hexdigest()}"
