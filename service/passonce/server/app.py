"""The ASGI application, and running it."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from passonce.errors import PassonceError
from passonce.server import access, http, routes
from passonce.server.http import Bodies, Headers, Route
from passonce.server.learning import Learning
from passonce.server.predicting import Predicting
from passonce.server.prometheus import Gauges
from passonce.server.service import Service
from passonce.server.settings import Settings
from passonce.server.shortcut import Connection, Head

log = logging.getLogger("passonce")


class App:
    """Checks access, serves /learn and /predict itself, and leaves the rest to FastAPI."""

    def __init__(self, service: Service) -> None:
        self.service, self.bodies, self.gauges = service, Bodies(service.settings.max_body), Gauges(service)
        predicting = Predicting(service)
        self.busy: dict[str, dict[str, Route]] = {
            "/learn": {"POST": Learning(service)},
            "/predict": {"GET": predicting, "POST": predicting},
        }
        self.heads: dict[bytes, Head] = {}  # that the shortcut knows
        self.api = routes.build(service, self.bodies, self.gauges)
        self.api.add_exception_handler(PassonceError, _refusal)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        path, headers, service = scope["path"], dict(scope["headers"]), self.service
        methods = self.busy.get(path)
        try:
            if methods or not access.is_open(path):
                access.check(service.settings, path, headers)
                if not service.ready.is_set():
                    await service.ready.wait()
            if methods is None:
                await self.api(scope, receive, send)
            elif route := methods.get(scope["method"]):
                await http.deliver(send, http.reply(await self._serve(route, scope, headers, receive)))
            else:
                allowed = ", ".join(methods)
                reply = http.reply({"detail": f"{path} takes {allowed}"}, 405, (b"allow", allowed.encode()))
                await http.deliver(send, reply)
        except PassonceError as error:
            await http.deliver(send, http.refusal(error))
        except ClientDisconnect:
            pass

    async def _serve(self, route: Route, scope: Scope, headers: Headers, receive: Receive) -> Any:
        query = http.query_of(scope["query_string"], headers.get(b"content-type", b""))
        body = await self.bodies.read(headers, receive)
        began, status = time.perf_counter(), 500
        try:
            answer, status = await route(query, headers, body), 200
            return answer
        except PassonceError as error:
            status = error.status
            raise
        finally:
            self.bodies.release(body)
            self.gauges.observe(scope["path"], query.shared.model, status, time.perf_counter() - began)

    async def _live(self, receive: Receive, send: Send) -> None:
        """Recover in the background, so that /health answers meanwhile. At the end, finish what was accepted."""
        loop = asyncio.get_running_loop()

        def recover() -> None:
            try:
                self.service.recover()
            except Exception:
                log.exception("cannot start")
                os._exit(1)
            log.info("ready")
            loop.call_soon_threadsafe(self.service.ready.set)

        await receive()
        threading.Thread(target=recover, name="recovery", daemon=True).start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await asyncio.to_thread(self.service.close)
        await send({"type": "lifespan.shutdown.complete"})


async def _refusal(_: object, error: Exception) -> Any:
    assert isinstance(error, PassonceError)
    return lambda _scope, _receive, send: http.deliver(send, http.refusal(error))


def serve(settings: Settings, beside: Callable[[str], None] | None = None) -> None:
    """Run until SIGINT or SIGTERM. `beside` is called with the server's URL, in a thread, once the port is taken."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    app = App(Service(settings))
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    listener = socket.create_server((settings.host, settings.port), family=family)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    log.info("listening on %s, with data in %s", url, settings.data)
    if beside:
        threading.Thread(target=beside, args=[url], daemon=True).start()
    log.info("recovering; the very first start also compiles the kernels, and requests wait for it")
    sys.setswitchinterval(0.001)  # the event loop must not wait 5 ms for a thread that runs Python
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped cleanly
        signal.signal(stop, signal.SIG_IGN)
    config = uvicorn.Config(
        app,
        http=Connection,
        lifespan="on",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
    )
    uvicorn.Server(config).run([listener])
