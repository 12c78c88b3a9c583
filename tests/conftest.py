"""Real servers for the tests, on free loopback ports."""

import os
from contextlib import ExitStack

import pytest

from tests.processes import Broker, Service

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each worker's idle threads spin on the other's core


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One server that tests share. Each test takes model names of its own."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a private server: `serve("--token", "secret")`."""
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            Service(tmp_path_factory.mktemp("serve"), *flags, **options)
        )


@pytest.fixture
def broker(tmp_path_factory):
    """A private Redis server, with its `url` and a `client`."""
    with Broker(tmp_path_factory.mktemp("redis")) as running:
        yield running


@pytest.fixture
def name(request):
    """A model name that no other test has."""
    return "".join(letter if letter.isalnum() else "_" for letter in request.node.name)[-56:]
