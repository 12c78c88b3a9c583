"""Who may call what."""

import functools
from hmac import compare_digest
from urllib.parse import urlsplit

from passonce.errors import Forbidden, Unauthorized
from passonce.server.http.messages import Request
from passonce.server.settings import Settings, is_loopback

OPEN = ("/health", "/ready", "/", "/docs", "/openapi.json")  # and /static/: none tells anything of a model


def is_open(path: str) -> bool:
    return path in OPEN or path.startswith("/static/")


def check(settings: Settings, request: Request) -> None:
    path, headers = request.path, request.headers
    if settings.token:
        _check_token(settings, path, headers.get(b"authorization", b""))
        return
    # With no token, a browser is all that stands between a page on another site and this service.
    host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
    if not (settings.no_auth or _names_this_machine(host)):
        raise Forbidden("this server answers only to localhost: start it with --token or --no-auth for other names")
    if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
        raise Forbidden("requests from pages of other sites are refused")


def _check_token(settings: Settings, path: str, authorization: bytes) -> None:
    scheme, _, given = authorization.partition(b" ")

    def matches(token: str | None) -> bool:
        return bool(token and scheme.lower() == b"bearer" and compare_digest(given.strip(), token.encode()))

    if matches(settings.token):
        return
    if not matches(settings.predict_token):
        raise Unauthorized("this needs the server's token, sent as 'Authorization: Bearer TOKEN'")
    if path != "/predict":
        raise Forbidden("this token may only predict")


@functools.lru_cache(maxsize=64)
def _names_this_machine(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    except ValueError:
        return False
