"""Turn input errors, signals, warnings and log records into short messages."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from ..exceptions import InputError

_SIGNAL_EXIT_OFFSET = 128


class InvalidInput(click.ClickException):
    """Error that the user can correct, which exits with status 2."""

    exit_code = 2


class _EchoHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


class ErrorHandlingGroup(click.Group):
    """Command group that reports the user's errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the subcommand. An exception that is a defect keeps its traceback."""
        with _echo_messages(), _exit_on_termination():
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click exits quietly when the reader of its output has closed the pipe.
            except (InputError, OSError) as error:
                raise InvalidInput(str(error)) from error
            except MemoryError as error:
                raise click.ClickException(
                    f"Out of memory. {error} Use fewer --jobs, or fewer genes (--candidates)."
                ) from error


@contextmanager
def _echo_messages() -> Iterator[None]:
    """Print the package's log records, and each distinct warning once, to standard error."""
    logger, handler = logging.getLogger("sklearn_fuzzy"), _EchoHandler()
    shown: set[str] = set()

    def show_warning(message: Warning | str, *origin: Any, **options: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            click.echo(f"Warning: {message}", err=True)

    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Unwind the stack on SIGTERM or SIGHUP, which stops workers and removes temporary files."""

    def raise_exit(number: int, frame: Any) -> NoReturn:
        raise SystemExit(_SIGNAL_EXIT_OFFSET + number)

    # A signal that is ignored, as under nohup, or already handled keeps its disposition.
    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) is signal.SIG_DFL
        and threading.current_thread() is threading.main_thread()
    ]
    for number in numbers:
        signal.signal(number, raise_exit)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
