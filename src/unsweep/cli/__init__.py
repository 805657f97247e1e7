"""The command line: each public module here defines the `command` of its name.

Those modules import the library inside their functions, so that `--help` stays instant.
"""

import atexit
import gc
import importlib
import logging
import os
from typing import Any

import click

from unsweep import __version__
from unsweep.errors import InputError

# How --help lists the commands.
_SECTIONS = {
    "Search": ("demo", "info", "search", "rank", "status"),
    "Look at the results": ("plot", "review"),
    "One stage at a time": ("dedisperse", "fold", "features"),
    "Test and adapt the search": ("simulate", "calibrate", "net"),
    "Classify feature tables": ("train", "classify", "evaluate", "drift"),
}


class _UserMistake(click.ClickException):
    exit_code = 2


def _command(name: str) -> click.Command:
    return importlib.import_module(f"{__name__}.{name}").command


class _Commands(click.Group):
    def list_commands(self, _context: click.Context) -> list[str]:
        return [name for names in _SECTIONS.values() for name in names]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        return _command(name)

    def format_commands(self, _context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{n:10}", _command(n).get_short_help_str(200)) for n in names]
                )

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except InputError as error:
            raise _UserMistake(str(error)) from None
        except OSError as error:
            if error.filename is None:
                raise
            raise _UserMistake(f"{error.filename}: {error.strerror}") from None


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with `unsweep demo`, or `unsweep search FILE -o DIR`.",
)
@click.version_option(__version__)
def main() -> None:
    """Find pulsars and radio bursts in telescope data."""
    # Our own threads do the parallel work, so that --threads is the only count that matters.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba makes many lasting objects, which the collector would visit over and over.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("unsweep")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO)
