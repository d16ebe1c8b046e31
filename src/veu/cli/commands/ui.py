"""`veu ui`: serve the local web interface."""

import importlib.util

import click

from veu.cli.terminal import print_message
from veu.errors import MissingExtraError
lazy from veu.web.server import serve


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", default=0, help="By default, any free port."
)
@click.option("--no-browser", is_flag=True, help="Only print the page's URL.")
def ui(port: int, no_browser: bool) -> None:
    """Open a page for masking and linking, which only this machine can reach."""
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "numba"))):
        raise MissingExtraError.from_extra("ui", "The page")

    def print_url(url: str) -> None:
        print(url, flush=True)
        print_message("Open this URL, and keep it secret. Ctrl+C stops veu and removes the uploads.")

    serve(port, print_url, browser=not no_browser)
