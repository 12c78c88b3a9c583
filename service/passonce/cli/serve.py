"""passonce serve"""

from pathlib import Path
from typing import Any

import click

from passonce import limits


def flag(name: str, **settings: Any) -> Any:
    variable = f"PASSONCE_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", envvar=variable, show_envvar=True, show_default=True, **settings)


@click.command()
@flag("host", default="127.0.0.1", help="An address other than loopback needs --token or --no-auth.")
@flag("port", default=8000, type=click.IntRange(0, 65535), help="The port to listen on.")
@flag(
    "data",
    metavar="DIR",
    default="passonce-data",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder of models.",
)
@flag("redis", metavar="URL", help="Each model also learns from the stream passonce:learn:NAME.")
@flag("shared", is_flag=True, help="Be one of several servers that use those streams as their common log.")
@flag("trim", is_flag=True, help="Remove Redis entries once they are safely stored. Not if others read them too.")
@flag("kafka", metavar="HOST:PORT[,...]", help="Each model also learns from the topic passonce.learn.NAME.")
@flag(
    "kafka-config",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="librdkafka's settings, such as for SASL.",
)
@flag("token", help="Require this bearer token.")
@flag("predict-token", help="A second token, which may only predict and choose.")
@flag("no-auth", is_flag=True, help="If there is no token, still listen on any address.")
@flag("allow-host", multiple=True, metavar="NAME", help="With no token, also answer to this host name, or * for any.")
@flag(
    "sync",
    default="always",
    type=click.Choice(["always", "never"]),
    help="Whether the journal is synced before each reply. With never, a power cut can lose the latest examples.",
)
@flag("max-body", metavar="MB", default=limits.BODY_BYTES >> 20, type=click.IntRange(1, 1024), help="The largest body.")
@flag(
    "memory",
    metavar="MB",
    type=click.IntRange(1),
    help="The budget. By default, the limit of the container or machine.",
)
def serve(sync: str, max_body: int, memory: int | None, allow_host: tuple[str, ...], **flags: Any) -> None:
    """Learn and predict over HTTP, and from Redis streams and Kafka topics."""
    from passonce.server.settings import Settings

    flags |= {"memory": memory and memory * 2**20, "allow_host": tuple(" ".join(allow_host).replace(",", " ").split())}
    settings = Settings(sync=sync == "always", max_body=max_body * 2**20, **flags)

    from passonce.server import app

    app.serve(settings)
