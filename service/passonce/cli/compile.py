"""`passonce compile`"""

import logging

import click

from passonce.cli import console


@click.command()
@click.argument("learners", metavar="[LEARNER]...", nargs=-1)
def compile(learners: tuple[str, ...]) -> None:
    """Compile the kernels of these learners, or of all, now and not at their first use.

    The machine code is kept in ~/.cache/passonce, or in PASSONCE_CACHE.
    """
    from passonce import precompile
    from passonce_kernels.compiler.cache import cache_folder

    folder = cache_folder()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("passonce").setLevel(logging.INFO)
    precompile.prepare(precompile.jobs_for(learners), ", ".join(learners) or "every learner")
    console.say(f"the kernels are in {folder}")
