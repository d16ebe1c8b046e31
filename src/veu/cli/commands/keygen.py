"""`veu keygen`: generate a key file."""

from pathlib import Path
from typing import Literal

import click

from veu.cli.options import FILE
from veu.cli.terminal import print_message
lazy from veu.crypto.key import Key


@click.command()
@click.argument("key", type=FILE)
@click.option(
    "--for",
    "purpose",
    type=click.Choice(["masking", "linkage"]),
    default="masking",
    help="A linkage key is shared with a partner, so it cannot mask.",
)
def keygen(key: Path, purpose: Literal["masking", "linkage"]) -> None:
    """Generate a key, so that every run gives the same surrogates.

    KEY is the new file. An existing one is never replaced.
    """
    Key.generate(purpose).save(key)
    print_message(f"Wrote {key}, which only you can read. Back it up, and keep it apart from the data.")
