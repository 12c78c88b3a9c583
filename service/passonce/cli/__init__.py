"""The command line. Each command is a module here that defines a click command of its own name.

A command imports what is heavy inside its function, so that `--help` is quick.
"""

import os
import re
from importlib import import_module
from typing import Any

import click

from passonce import __version__
from passonce.errors import PassonceError

COMMANDS = [
    "serve",
    "demo",
    "train",
    "predict",
    "test",
    "export",
    "send",
    "inspect",
    "compile",
]
OPTION = re.compile(
    r"(?<![\w'\"=-])(task|format|label|ignore|category|text|weight|decimal|date_order|delimiter|on_error)= ?"
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{name}"), name) if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake, or the machine's, is one line and no traceback."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click leaves quietly
        except PassonceError as error:
            raise click.ClickException(with_flags(", ".join([*getattr(error, "__notes__", ()), str(error)]))) from None
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from None


def with_flags(message: str) -> str:
    """Messages spell an option as a query does, `task=regression`. Here it is `--task regression`."""
    return OPTION.sub(lambda option: f"--{option[1].replace('_', '-')} ", message).rstrip()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="passonce")
def main() -> None:
    """Learn from a stream in one pass, over HTTP, Redis, Kafka or files."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no kernel uses BLAS, and its idle threads spin
