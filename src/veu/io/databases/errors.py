"""Messages for database errors. A driver's own message may quote a cell or a password, so it is not passed on."""

from veu.errors import VeuError

UNIQUE_VIOLATION = (
    "two masked rows have the same key. Give its columns an action that keeps values distinct, such as "
    '"rekey", in a plan'
)
FOREIGN_KEY_VIOLATION = (
    'masking broke a foreign key. Give the columns at both its ends the action "rekey" in a plan'
)
CHECK_VIOLATION = (
    "a masked row fails a CHECK constraint, or fits no partition. In a plan, give the columns that it reads "
    "an action or options whose results satisfy it"
)
TYPE_MISMATCH = "a masked value does not suit its column's type. Give the column another action in a plan"
CONNECTION_LOST = "the connection was lost. Check the server and the network, and run veu again"
NOT_EMPTY = "is not empty, and veu never empties a database. Create a new one for the copy"
IS_SOURCE = "is the source itself, which veu never changes. Create an empty database for the copy"
BAD_LOGIN = "the server refused the user or the password. Check them"
NO_DATABASE = "the server has no such database. Check the name; a destination must be created first, empty"
UNREACHABLE = (
    "cannot be reached. Check the host, the port and the URL's options, and that the server is running"
)
TLS_UNSUPPORTED = (
    "the connection's options require TLS, but the server does not support it. Enable TLS on the server"
)
TLS_REQUIRED = "the server requires TLS"
TLS_FAILED = (
    "TLS failed: a certificate or key was refused or cannot be read, or the handshake did not complete"
)


def create_database_error(
    label: object, reason: str, table: str | None = None, object_name: str | None = None
) -> VeuError:
    """Return the error for the database `label`. `object_name` is a column or a constraint of `table`."""
    location = f'{label}, table "{table}"' if table else str(label)
    return VeuError(f"{location} ({object_name}): {reason}." if object_name else f"{location}: {reason}.")


def format_skip_message(subject: str, reason: str) -> str:
    """Return the message that `subject` is not copied, for `reason`."""
    return f"{subject}: left out, because {reason}."
