"""Who may call what."""

import functools
import socket
from hmac import compare_digest
from urllib.parse import urlsplit

from passonce.errors import Forbidden, Unauthorized
from passonce.server.http.messages import Request
from passonce.server.settings import Settings, address_of, is_loopback

OPEN = ("/health", "/ready", "/", "/docs", "/openapi.json")  # and /static/: none tells anything of a model
PREDICT_ONLY = "this token may only predict, and a prediction with an id is kept to be learned: use the main token"
UNSURE_SITE = "a browser's GET may come from a page of another site, so it cannot have an id: use POST"


def is_open(path: str) -> bool:
    return path in OPEN or path.startswith("/static/")


def check(settings: Settings, request: Request) -> None:
    """Refuse the request, or note on it why it may change nothing."""
    if settings.token:
        _check_token(settings, request)
        return
    # With no token, a browser is all that stands between a page on another site and this service.
    headers = request.headers
    host, origin, site = headers.get(b"host", b"localhost"), headers.get(b"origin"), headers.get(b"sec-fetch-site")
    if not _is_ours(host, settings.no_auth, settings.allow_host):
        raise Forbidden("this server does not answer to that host name: list it with --allow-host, or set --token")
    if site not in (None, b"same-origin", b"none") or (origin and origin.partition(b"://")[2].lower() != host.lower()):
        raise Forbidden("requests from pages of other sites are refused")
    if request.method == "GET" and not site:  # over plain HTTP to a name, browsers do not say whose page it is
        browser = b"accept-language" in headers and headers.get(b"user-agent", b"").startswith(b"Mozilla/")
        request.read_only = UNSURE_SITE if browser else ""


def _check_token(settings: Settings, request: Request) -> None:
    scheme, _, given = request.headers.get(b"authorization", b"").partition(b" ")

    def matches(token: str | None) -> bool:
        return bool(token and scheme.lower() == b"bearer" and compare_digest(given.strip(), token.encode()))

    if matches(settings.token):
        return
    if not matches(settings.predict_token):
        raise Unauthorized("this needs the server's token, sent as 'Authorization: Bearer TOKEN'")
    if request.path not in ("/predict", "/choose"):
        raise Forbidden("this token may only predict")
    request.read_only = PREDICT_ONLY


@functools.lru_cache(maxsize=64)
def _is_ours(host: bytes, public: bool, listed: tuple[str, ...]) -> bool:
    """Another site can make a name of its own resolve to this server, but cannot do that with an address."""
    try:
        name = (urlsplit(f"//{host.decode()}").hostname or "").removesuffix(".")
    except ValueError:
        return False
    own = public and (address_of(name) is not None or name == socket.gethostname().lower())
    return is_loopback(name) or own or "*" in listed or name in map(str.lower, listed)
