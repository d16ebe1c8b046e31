"""Open a libpq connection from a URL, and translate libpq's errors, which may quote a password."""

import re

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from veu.database_url import DatabaseUrl
from veu.io.databases import errors

_CONNECT_TIMEOUT_SECONDS = 30
# An unknown option is not named, since it may be the part of a password that follows an unescaped "&".
_UNKNOWN_OPTION = 'has an option that libpq does not know. After "?", use only its connection parameters'
_INVALID_VALUE = re.compile(
    r'invalid "?(\w+)"? (?:value|number):|for connection option "(\w+)"|bad value for (\w+):'
)
# The first match wins. The patterns are matched with every quoted name emptied.
_REASONS = {
    'definition of service ""|service file': (
        "the service is not defined, or its file is invalid. Check ~/.pg_service.conf, or the file in PGSERVICEFILE"
    ),
    "could not match .* (?:port numbers|host names)": "the URL must give one port, or one for each host",
    'database "" does not exist|no such database': errors.NO_DATABASE,
    "unsupported startup parameter": (
        'the connection pooler refused a start-up parameter. Remove "options" from the URL, and unset PGOPTIONS'
    ),
    'authentication failed|password|role ""|permission denied for database': errors.BAD_LOGIN,
    "server does not support SSL": errors.TLS_UNSUPPORTED,
    "certificate|private key|SSL error": f"{errors.TLS_FAILED}. Check sslmode, sslrootcert, sslcert and sslkey",
    "SSL required|connection is insecure": f"{errors.TLS_REQUIRED}. Use sslmode=require",
    "pg_hba.*SSL (?:encryption|on)": "the server's pg_hba.conf does not allow this host, user and database over TLS",
    "pg_hba": (
        "the server's pg_hba.conf does not allow this host, user and database without TLS. Use sslmode=require, or "
        "add an entry"
    ),
    "authentication|channel binding": (
        "the server's authentication method is not acceptable. Check require_auth and channel_binding"
    ),
    "session is (?:not )?read-only|server is (?:not )?in hot standby": "no host satisfies target_session_attrs",
    "too many c|connection slots|no more connections": "the server is at its connection limit. Run veu again later",
}


def connect(url: DatabaseUrl) -> psycopg.Connection:
    """Return an autocommit connection that prepares no statements. Raise `VeuError` if it cannot be opened."""
    try:
        parameters = conninfo_to_dict(url.url)
    except psycopg.ProgrammingError as error:
        is_unknown_option = str(error).startswith("invalid URI query parameter")
        reason = (
            _UNKNOWN_OPTION if is_unknown_option else "is not a URL that libpq accepts. Check it with psql"
        )
        raise errors.create_database_error(url, reason) from None
    parameters = {"connect_timeout": _CONNECT_TIMEOUT_SECONDS, **parameters, "client_encoding": "UTF8"}
    conninfo = make_conninfo("", **parameters)
    try:
        return psycopg.connect(
            make_conninfo(conninfo, **_resolve_servers(conninfo)), autocommit=True, prepare_threshold=None
        )
    except (psycopg.Error, UnicodeError) as error:  # The latter is for a malformed host name.
        raise errors.create_database_error(url, _translate_error(str(error))) from None


def _resolve_servers(conninfo: str) -> dict[str, str]:
    """Return the hosts and ports that libpq derives from `conninfo`, its service and the environment.

    psycopg chooses the host itself and does not read service files, so PGHOST would override a service's host.
    """
    # libpq fills in the parameters before it validates them, so the invalid sslmode stops it short of the network.
    pgconn = pq.PGconn.connect_start(make_conninfo(conninfo, sslmode="invalid").encode())
    options = {option.keyword.decode(): option.val for option in pgconn.info}
    pgconn.finish()
    names = ("host", "hostaddr", "port", "target_session_attrs", "load_balance_hosts")
    return {name: value.decode() for name in names if (value := options.get(name)) is not None}


def _translate_error(message: str) -> str:
    """Return the reason for libpq's error `message`, without any value from it."""
    if invalid := _INVALID_VALUE.search(message):
        option = next(filter(None, invalid.groups()))
        return f"the value of the option {option} is invalid. See libpq's connection parameters"
    message = re.sub(r"""(['"]).*?\1""", '""', message)
    reasons = (reason for pattern, reason in _REASONS.items() if re.search(pattern, message))
    return next(reasons, errors.UNREACHABLE)
