"""The command line. It holds no logic, and commands import lazily so that --help is fast."""

import signal
import sys
from types import FrameType

import click

from veu.cli.commands import audit, detector, dp, generator, keygen, link, mask, scan, ui, unmask
from veu.cli.terminal import sanitize_text
from veu.cli.tuning import tune_process
from veu.database_url import redact_process_arguments
from veu.errors import VeuError, format_error, format_traceback

EXIT_BAD_INPUT, EXIT_INTERNAL_ERROR = 2, 3


@click.group(
    commands=[
        scan.scan,
        mask.mask,
        audit.audit,
        unmask.unmask,
        keygen.keygen,
        detector.group,
        generator.group,
        link.group,
        dp.group,
        ui.ui,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="veu")
def app() -> None:
    """Make a safe, still useful copy of data about people.

    To start: veu mask customers.csv safe.csv
    """


link.group.add_command(dp.study)


def _add_debug_option(command: click.Command) -> None:
    """Make `command` and its subcommands accept --debug, which `main` reads. Only the root's help lists it."""
    help_text = "On an error, print the stack frames, with no values."
    click.option("--debug", is_flag=True, expose_value=False, hidden=command is not app, help=help_text)(
        command
    )
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        _add_debug_option(subcommand)


_add_debug_option(app)


class _SignalInterrupt(BaseException):
    """Raised by a signal. Unlike KeyboardInterrupt it passes through Click, as temporary files are removed."""


def _raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
    signal.signal(signal_number, signal.SIG_IGN)
    raise _SignalInterrupt(signal_number)


def main() -> None:
    """Run the command line. On an error, print a message that quotes no data and exit with a nonzero status."""
    redact_process_arguments()
    tune_process()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _raise_interrupt)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it.
        signal.signal(signal.SIGHUP, _raise_interrupt)
    try:
        app(prog_name="veu")
    except _SignalInterrupt as interrupt:
        _exit_with_message("veu: interrupted. No partial output was kept.", 128 + interrupt.args[0])
    except SystemExit:
        raise
    except BaseException as error:  # A panic in Polars is not an Exception.
        if "--debug" in sys.argv[1:]:
            print(format_traceback(error), file=sys.stderr)
        is_bad_input = isinstance(error, VeuError | MemoryError)
        _exit_with_message(
            f"veu: {format_error(error)}", EXIT_BAD_INPUT if is_bad_input else EXIT_INTERNAL_ERROR
        )


def _exit_with_message(message: str, status: int) -> None:
    print(sanitize_text(message), file=sys.stderr)
    sys.exit(status)
