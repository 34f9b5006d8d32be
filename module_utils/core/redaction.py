"""Secrets taken out of text: by the values that we were given, by parsing URLs, and by pattern."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, Mapping
from urllib.parse import quote, unquote

HIDDEN = "***"
_SHORTEST = 4  # anything shorter would blank numbers and ordinary words
_UNMISTAKABLE = 12  # from here on, a value is hidden even inside a longer word

_ENDING = r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|signature|api-?key|[_.-](?:key|pass|pwd|auth|pat))"
_SECRET_NAME = re.compile(rf"(?i){_ENDING}$")
_NAME = rf"(?<![\w.-])[\w.-]{{0,80}}{_ENDING}"
_QUOTED = r"""\\+"[^"\n]*"|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_VALUE = rf"""(?:{_QUOTED}|[^\s"'])(?:[^\s"',;]|["']+(?=\w))*"""
# A password may hold an @ or a /, so the last @ ends it. Without a colon, an @ after a / is the path's.
_USER = r"""[^\s/:"]{0,256}:[^\s"]{0,1024}|[^\s/"]{1,1024}"""
_PATTERNS = [
    # What a text must hold for the pattern to be worth trying; the pattern, whose group 1 stays.
    (sign, re.compile(pattern))
    for sign, pattern in (
        ("@", rf"(://)(?:{_USER})(?=@)"),
        ("@", r"""((?<![^\s"'=(,]))[\w.%+-]{1,256}:(?!//)[^\s"]{1,1024}(?=@[\w\[])"""),  # a proxy
        ("?", r"""(://[^\s"?]{1,2048}\?)[^\s"]*[^\s"'\\:;,.)]"""),
        ("/t/", r"(/t/)[\w-]+(?=/)"),  # a conda channel's token
        ("=", rf"(?i)({_NAME} ?= ?){_VALUE}"),
        ('":', rf"""(?i)({_NAME}": ?")(?:[^"\\\n]|\\.)+"""),  # JSON
        ('\\":', rf"""(?i)({_NAME}\\+": ?\\+")[^"\n]*[^"\\\n]"""),  # JSON within JSON
        ("':", rf"(?i)({_NAME}': ?')[^'\n]+"),
        (":", rf"(?im)(^[ \t-]{{0,80}}{_NAME}: +)\S.*"),
        ("--", rf"""(?i)((?=--)(?!--ask-){_NAME}(?: +|["'],\s*))(?!-){_VALUE}"""),
        ("sshpass", rf"(sshpass +-p *){_VALUE}"),
        (":", r"(?i)(authorization: *\w+ +)[\w.+/=~-]+"),
        ("", r"\b((?:hf|gh[opsu]|github_pat)_|glpat-|nvapi-)[\w-]{20,}"),
        ("PRIVATE KEY", r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|\Z)"),
    )
]
# For what leaves the site: the rest of the line after any name that so much as hints at a secret.
_HINTED = re.compile(
    r"(?i)((?:passw(?:or)?d|secret|token|credential|_key|_pass)\w{0,80}\"? *[=:] *)(?:\"[^\"\n]*\"|.+)"
)
_URL = re.compile(
    r"(?s)(?:[A-Za-z][\w+.-]{0,30}://|(?=[^\s/:]+:(?!//)\S*@))"
    r"(?:(?P<user>[^/:]*):(?P<password>.*)@|(?P<token>[^/]+)@)?"
    r"(?P<place>[^?@\s]*(?:@[^?\s]*)?)(?:\?(?P<query>\S*))?"
)

_known: dict[str, tuple[str, re.Pattern[str]]] = {}


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name)))


def _looks_random(text: str) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}", text))


def _in_url(text: str) -> Iterator[str]:
    if not (url := _URL.fullmatch(text.strip())):
        return
    if password := url["password"]:
        # A program that ends the password at one of these takes a piece of it for the host, and prints that.
        yield from (password, *re.split(r"[/@?#:\s]", password))
    yield from filter(_looks_random, [url["user"] or ""])
    yield from (each for each in [url["token"] or ""] if len(each) >= _UNMISTAKABLE)
    yield from re.findall(r"/t/([\w-]+)", url["place"])
    for name, _, value in (each.partition("=") for each in (url["query"] or "").split("&")):
        if is_secret_name(name) or len(value or name) >= _UNMISTAKABLE:
            yield value or name


def secrets_in(value: object, name: str = "", in_environment: bool = False) -> Iterator[str]:
    """Of a variable and of all within it. In an environment, what looks like a token is taken for one."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from secrets_in(inner, str(key), name.endswith("environment"))
    elif isinstance(value, (list, tuple)):
        for before, each in zip([None, *value], value):
            is_option = isinstance(before, str) and before.startswith("--") and "=" not in before
            yield from secrets_in(each, str(before) if is_option else name)
    elif isinstance(value, (str, int)) and not isinstance(value, bool):
        text = str(value)
        is_named = is_secret_name(name) and text.lower() not in ("true", "false", "none")
        if is_named or (in_environment and _looks_random(text)):
            yield text
        if "@" in text or "://" in text:
            yield from _in_url(text)
        if "=" in text and (assigned := re.fullmatch(r"(?s)([\w.-]+)=(.*)", text)):
            yield from [assigned[2]] if is_secret_name(assigned[1]) else _in_url(assigned[2])


def hide(secret: str) -> None:
    """From now on, in this process: also as a URL, JSON, Python or a shell would spell it."""
    for form in (secret, unquote(secret), json.dumps(secret)[1:-1], _percent_encoded(secret)):
        pieces = re.split(r"""['"\\]+""", form.strip())
        if form not in _known and len("".join(pieces).strip("*")) >= _SHORTEST:
            body = r"""['"\\]+""".join(map(re.escape, pieces))
            alone = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])){body}(?![A-Za-z0-9])"
            pattern = re.compile(body if len(form) >= _UNMISTAKABLE else alone)
            _known[form] = max(pieces, key=len), pattern


def _percent_encoded(secret: str) -> str:
    return quote(secret, safe="", errors="replace")


def learn(value: object, name: str = "") -> None:
    for secret in set(secrets_in(value, name)):
        hide(secret)


def redact(text: str) -> str:
    present = [(form, each) for form, (piece, each) in _known.copy().items() if piece in text]
    for _, pattern in sorted(present, key=lambda found: -len(found[0])):
        text = pattern.sub(HIDDEN, text)
    for sign, pattern in _PATTERNS:
        text = pattern.sub(rf"\1{HIDDEN}", text) if sign in text else text
    return text


def redact_for_strangers(text: str) -> str:
    return _HINTED.sub(rf"\1{HIDDEN}", redact(text))


def redacted(value: Any, name: object = "") -> Any:
    """A copy of plain data, which keeps its shape."""
    if isinstance(value, Mapping):
        return {key: redacted(inner, key) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [redacted(each, name) for each in value]
    if isinstance(value, str) and value:
        return HIDDEN if is_secret_name(name) else redact(value)
    return value
