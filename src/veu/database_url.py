"""Parsing database URLs, and redacting their passwords."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlencode
lazy import ctypes

from veu.errors import VeuError

_ENGINE_ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}
_SCHEME = r"[A-Za-z][\w+:-]+://"
_HOST = r"(?:[\w.%-]*|\[[\w:.%]+\])(?::\d{1,5})?"
_HOSTS = rf"{_HOST}(?:,{_HOST})*"
# Passwords are often unescaped, so one extends to the last @ before the options. Failing that, it may
# itself contain "?name=", as in libpq.
_PASSWORD = rf"(?:(?!\?\w+=).)*|[^@/]*(?=@{_HOSTS}/)"
_URL = re.compile(
    rf"(?P<scheme>{_SCHEME})(?:(?P<user>[^:/?]*)(?::(?P<password>{_PASSWORD}))?@)?"
    rf"(?P<host>{_HOSTS})(?:/(?P<database>[^?@]*))?(?:\?(?P<options>\w+=.*)?)?",
    re.DOTALL,
)
_IDENTIFYING_OPTION = re.compile(r"(?:service|dbname)=[\w.%-]+")


def is_url(location: str) -> bool:
    return bool(re.match(_SCHEME, location))


def redact_url(location: str) -> str:
    """Return `location` for display: a URL without its password or any option but `service` and `dbname`."""
    if not is_url(location):
        return location
    if not (url := _URL.fullmatch(location)):
        return location.partition("://")[0] + "://…"
    user = f"{url['user']}@" if url["user"] else ""
    options = "&".join(filter(_IDENTIFYING_OPTION.fullmatch, (url["options"] or "").split("&")))
    return f"{url['scheme']}{user}{url['host']}/{url['database'] or ''}?{options}".removesuffix("?")


@dataclass(frozen=True, repr=False)
class DatabaseUrl:
    """A parsed PostgreSQL or MySQL URL. `label` and `str()` give the redacted form."""

    label: str
    engine: str
    url: str
    """The URL in libpq's syntax, with the password: no driver in the scheme, and percent-encoded values."""
    host: str
    port: str
    user: str
    password: str
    database: str
    options: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def parse(location: str) -> DatabaseUrl:
        """Parse the URL `location`. Raise `VeuError` if it is malformed or its scheme is unsupported."""
        label = redact_url(location)
        # SQLAlchemy's URLs also name a driver, as in postgresql+psycopg://.
        scheme = re.split("[+:]", location)[0].lower()
        engine = _ENGINE_ALIASES.get(scheme, scheme)
        url = _URL.fullmatch(location)
        # libpq has defaults for every part, and takes a list of hosts.
        if not url or (engine == "mysql" and (not url["database"] or "," in url["host"])):
            raise VeuError(
                f"{label}: is not a database's URL. Write it as {location.partition('://')[0]}://user@host:port/"
                "database, and percent-encode any punctuation in a password."
            )
        pairs = (option.partition("=") for option in (url["options"] or "").split("&") if option)
        options = {unquote(name): unquote(value) for name, _, value in pairs}
        user, password, database = (unquote(url[part] or "") for part in ("user", "password", "database"))
        query = urlencode({name: value for name, value in options.items() if value}, quote_via=quote)
        credentials = f"{quote(user, safe='')}:{quote(password, safe='')}"
        encoded_url = f"{engine}://{credentials}@{url['host']}/{quote(database, safe='')}?{query}"
        host, port = re.findall(r"^\[?(.*?)\]?(?::(\d+))?$", url["host"])[0]
        parts = {"host": unquote(host), "port": port, "user": user, "password": password}
        parameters = {name: options.pop(name, part) for name, part in parts.items()}
        database = options.get("dbname", database)
        return DatabaseUrl(label, engine, encoded_url, database=database, options=options, **parameters)

    def __str__(self) -> str:
        return self.label


def redact_process_arguments() -> None:
    """Redact the URLs in this process's command line, which Linux shows to every user of the machine."""
    if not any(map(is_url, sys.orig_argv)):
        return
    with suppress(OSError):
        redacted = b"\0".join(
            os.fsencode(redact_url(os.fsdecode(argument)))[: len(argument)].ljust(len(argument))
            for argument in Path("/proc/self/cmdline").read_bytes().split(b"\0")
        )
        start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47])
        if start and len(redacted) == end - start:
            ctypes.memmove(start, redacted, len(redacted))
