"""One bounded download, on the controller or on a node."""

from __future__ import annotations

import http.client
import re
import time
import urllib.request
from pathlib import Path
from typing import Iterator
from urllib.parse import unquote

SECONDS_OF_SILENCE = 20
SECONDS_IN_ALL = 900
# A password may hold a bare /, ? or #, unless what comes before that could be a host and its port.
_LOGIN = re.compile(r"(?P<scheme>\w+://)(?P<user>[^/?#]+|[^/?#:\[]+:(?!\d*[/?#]).*)@(?P<place>.*)")


class Unavailable(Exception):
    pass


def download(url: str, target: Path) -> None:
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if login := _LOGIN.fullmatch(url):
        url = login["scheme"] + login["place"]
        user, _, secret = login["user"].partition(":")
        passwords.add_password(None, url, unquote(user), unquote(secret), True)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(passwords))
    end = time.monotonic() + SECONDS_IN_ALL
    with target.open("wb") as stream:
        for block in _blocks(opener, url):
            stream.write(block)
            if time.monotonic() > end:
                raise Unavailable(f"not finished after {SECONDS_IN_ALL} s")


def _blocks(opener: urllib.request.OpenerDirector, url: str) -> Iterator[bytes]:
    """Apart from the writing, so that a full disk is not taken for a network fault."""
    try:
        with opener.open(url, timeout=SECONDS_OF_SILENCE) as response:
            yield from iter(lambda: response.read(1 << 16), b"")
            if getattr(response, "length", 0):
                raise Unavailable("the connection closed early")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unavailable(str(error)) from error
