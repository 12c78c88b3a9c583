"""`passonce send`"""

from collections.abc import Sequence

import click

from passonce.cli import console
from passonce.cli.options import reading_options


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--url", metavar="URL", help="The server, such as http://127.0.0.1:8000.")
@click.option("--redis", metavar="URL", help="Or the Redis that it reads, such as redis://127.0.0.1:6379.")
@click.option("--kafka", metavar="HOST:PORT[,...]", help="Or the Kafka brokers that it reads.")
@click.option("--kafka-config", metavar="FILE", help="librdkafka's settings.  [env var: PASSONCE_KAFKA_CONFIG]")
@click.option("--topic", help="With --kafka, the topic that the model's spec names, if any.")
@click.option("--model", metavar="NAME", default="default", show_default=True, help="The model that learns.")
@click.option("--token", envvar="PASSONCE_TOKEN", show_envvar=True, help="The server's token.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression", "multilabel", "choice"]),
    help="By default the first label tells.",
)
@reading_options
def send(
    paths: Sequence[str],
    url: str | None,
    redis: str | None,
    kafka: str | None,
    kafka_config: str | None,
    topic: str | None,
    model: str,
    token: str | None,
    task: str | None,
    options: dict[str, str],
) -> None:
    """Feed files to a running service, in order.

    They are read as `train` reads them, and give the same model. A FILE may be compressed; - is standard input.
    """
    if sum(map(bool, (url, redis, kafka))) != 1:
        raise click.UsageError("give either --url or --redis or --kafka")
    if (topic or kafka_config) and not kafka:
        raise click.UsageError("--topic and --kafka-config need --kafka")
    with console.importing():
        import passonce_client
        from passonce.cli import destinations
        from passonce.training.local_files import LocalFiles
    with console.progress() as progress, destinations.own_errors():
        files = LocalFiles(paths, options, progress)
        destination: destinations.Destination
        if url:
            destination = destinations.Http(url, model, token)
        elif kafka:
            producer = passonce_client.KafkaProducer(kafka, model, topic=topic, config=kafka_config)
            destination = destinations.Stream(producer)
        else:
            destination = destinations.Stream(passonce_client.Producer(redis or "", model))
        sender = destinations.Sender(files, destination, task)
        try:
            sender.send()
        except BaseException:
            if sender.examples:
                console.say(f"{destination.summary(sender.examples)}, having sent up to {sender.reached}")
            raise
    console.warn(files, dict.fromkeys([*(notice.detail for notice in files.notices), *destination.warnings()]))
    console.say(destination.summary(sender.examples))
