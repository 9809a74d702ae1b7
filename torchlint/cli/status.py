"""How a run ends: its exit status, and the errors and warnings that it prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from torchlint.errors import UserError, describe
from torchlint.report.terminal import RED, Style, inert

CLEAN, FINDINGS, FAILURE = 0, 1, 2


def exit_status(command: click.Command, arguments: Sequence[str] | None) -> int:
    """Run the command. Whatever goes wrong becomes one line, except Ctrl-C."""
    try:
        status: int = command.main(arguments, command.name, standalone_mode=False)
        sys.stdout.flush()
        return status
    except click.Abort as abort:
        raise KeyboardInterrupt from abort
    except BrokenPipeError:
        return FINDINGS  # as click does
    except click.ClickException as error:
        print_error(error.format_message())
    except (UserError, OSError) as error:
        print_error(str(error))
    except Exception as error:
        print_error(f"internal error: {describe(error)}")
    return FAILURE


def print_error(message: str) -> None:
    with suppress(OSError):  # the status still tells
        print(f"{Style.of(sys.stderr).paint('error', RED)}: {inert(message)}", file=sys.stderr)


def print_warning(message: str) -> None:
    print(f"warning: {inert(message)}", file=sys.stderr)
