"""What is done with a request, and running the server."""

import asyncio
import gc
import gzip
import io
import logging
import signal
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable
from email.utils import formatdate

import uvloop
from starlette.types import ASGIApp

from passonce import packing
from passonce.errors import BadInput, TooLarge, Unavailable, Unsupported, shown
from passonce.ingest.budget import GROWTH
from passonce.model import SNAPSHOT
from passonce.server import access
from passonce.server.descriptors import Descriptors
from passonce.server.http.connection import Connection
from passonce.server.http.messages import SMALL_BODY, Reply, Request, refusal, respond_after, through_asgi
from passonce.server.models import Models
from passonce.server.prometheus import Gauges
from passonce.server.routes.choose import Choosing
from passonce.server.routes.learn import Learning
from passonce.server.routes.predict import Predicting
from passonce.server.settings import Settings

log = logging.getLogger("passonce")

SPEC_BYTES = 2**20
TICK_SECONDS = 0.25
DEFLATE_RATIO = 1032  # the most that it can pack
ENCODINGS = (b"identity", b"gzip", b"x-gzip")


class App:
    """Serves /learn, /predict and /choose itself, since FastAPI would cost more than their work. It does the rest."""

    api: ASGIApp

    def __init__(self, models: Models) -> None:
        self.models, self.settings, self.gauges = models, models.settings, Gauges(models)
        predicting = Predicting(models)
        self.busy: dict[str, dict[str, Callable[[Request], None]]] = {
            "/learn": {"POST": Learning(models)},
            "/predict": {"GET": predicting, "POST": predicting},
            "/choose": {"POST": Choosing(models)},
        }
        self.connections: set[Connection] = set()
        self.descriptors, self.date = Descriptors(), b""
        self.held = 0  # bytes of all bodies under way

    def connected(self, connection: Connection) -> None:
        self.connections.add(connection)
        self.descriptors.check()

    def admit(self, request: Request) -> None:
        if not access.is_open(request.path):
            access.check(self.settings, request)
        if (encoding := request.headers.get(b"content-encoding", b"identity").lower()) not in ENCODINGS:
            raise Unsupported(f"the Content-Encoding {shown(encoding.decode('latin-1'))} is not known here: use gzip")
        if (size := int(request.headers.get(b"content-length", 0))) > SMALL_BODY:
            self._check_size(request, size)

    def hold(self, request: Request, chunk: bytes) -> None:
        if request.held < packing.CHECKED_FROM:  # until it is whole, just its start
            request.body += chunk[: packing.CHECKED_FROM]
        if (size := request.held + len(chunk)) > SMALL_BODY:
            self._check_size(request, size)
            if request.path.endswith("/restore") and b"content-encoding" not in request.headers:
                packing.check_start(request.body, SNAPSHOT)
            if self.held - request.held >= self.models.budget.bodies:
                raise Unavailable("too much work is queued: try again shortly")
        self.held, request.held = self.held + len(chunk), size

    def answer(self, request: Request) -> None:
        route = self.busy.get(request.path, {}).get(request.method)
        if route and self.models.ready.is_set() and b"content-encoding" not in request.headers:
            route(request)
        else:
            respond_after(self._answer_slowly(request), request.respond)

    def finish(self, request: Request, status: int, seconds: float) -> None:
        self.held, request.body = self.held - request.held, b""
        if status and request.path in self.busy:
            self.gauges.observe(request.path, request.model, status, seconds)

    async def _answer_slowly(self, request: Request) -> Reply | None:
        if not access.is_open(request.path):
            await self.models.ready.wait()
        if request.headers.pop(b"content-encoding", b"identity").lower() != b"identity":
            body = _unzipped(request.body, SMALL_BODY) if len(request.body) < SMALL_BODY else None
            if body is None or len(body) > SMALL_BODY:
                most = min(DEFLATE_RATIO * len(request.body), self.settings.max_body)
                async with self.models.room_for(most // GROWTH):
                    body = await self.models.off_loop(most, _unzipped, request.body, self.settings.max_body)
            _check_limit(len(body), self.settings.max_body)
            self.held, request.held, request.body = self.held - request.held, 0, b""
            self.hold(request, body)
            request.body = body
        if (methods := self.busy.get(request.path)) is None:
            return await through_asgi(self.api, request)
        if request.method not in methods:
            allowed = ", ".join(methods)
            return refusal(405, {"detail": f"{request.path} takes {allowed}"}, f"allow: {allowed}\r\n".encode())
        return methods[request.method](request)

    def _check_size(self, request: Request, size: int) -> None:
        other = self.models.budget.upload if request.path.endswith("/restore") else SPEC_BYTES
        _check_limit(size, self.settings.max_body if request.path in self.busy else other)

    async def run(self, listener: socket.socket) -> None:
        """Recover in the background, so that /health answers meanwhile. At a signal, finish what was accepted."""
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, stopping.set)
        self.models.start()
        from passonce.server.routes import api  # only now: FastAPI is slow to import, and compiling can begin meanwhile

        self.api = api.build(self.models, self.gauges)
        gc.freeze()
        server = await loop.create_server(lambda: Connection(self), sock=listener, backlog=2048)
        while self.connections or not stopping.is_set():
            if stopping.is_set():
                server.close()
            self.date, now = f"date: {formatdate(usegmt=True)}\r\n".encode(), time.monotonic()
            self.descriptors.check()
            for connection in list(self.connections):
                connection.check_time(now, stopping.is_set())
            await asyncio.sleep(TICK_SECONDS / (10 if stopping.is_set() else 1))
        server.close()
        await asyncio.to_thread(self.models.close)


def _unzipped(body: bytes, most: int) -> bytes:
    """Up to one byte more than the most."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"the body is not sound gzip: {error}") from None


def _check_limit(size: int, most: int) -> None:
    if size > most:
        raise TooLarge(f"the body is over the limit of {most / 2**20:g} MB: send it in parts, as `passonce send` does")


def serve(settings: Settings, beside: Callable[[str], None] | None = None) -> None:
    """Run until SIGINT or SIGTERM. `beside` is called with the server's URL, in a thread, once the port is taken."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    app = App(Models(settings))
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    log.info("listening on %s, with data in %s", url, settings.data)
    if beside:
        threading.Thread(target=beside, args=[url], daemon=True).start()
    log.info("starting; requests wait until it is ready")
    sys.setswitchinterval(0.001)  # the event loop must not wait 5 ms for a thread that runs Python
    uvloop.run(app.run(listener))
