"""A call's logic, apart from its I/O, so that the plain client and the asyncio one share all of it.

A plan is a generator. It yields a request and is sent the outcome, or it yields the seconds to wait.
"""

import functools
import random
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, overload

import httpx

from passonce_client.errors import BY_STATUS, PassonceError, Unavailable, Unreachable

P = ParamSpec("P")
T = TypeVar("T")
Outcome = httpx.Response | httpx.RequestError
Plan = Generator[httpx.Request | float, Any, T]

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0  # seconds
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Blocking(Protocol):
    def __enter__(self) -> Any: ...


class Awaited(Protocol):
    async def __aenter__(self) -> Any: ...


class planned(Generic[P, T]):
    """Makes a plan into a method, which blocks or is awaited according to its client."""

    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        self.plan = plan

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[Concatenate[Any, P], Plan[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self.plan
        plan = self.plan.__get__(client)
        return functools.wraps(plan)(lambda *args, **keys: client._carry_out(plan(*args, **keys)))


def exchange(request: httpx.Request, retries: int, repeatable: bool) -> Plan[httpx.Response]:
    """A successful reply. A request that must not take effect twice is tried again only if it never left."""
    tries = 0
    while True:
        outcome: Outcome = yield request
        if isinstance(outcome, httpx.Response) and outcome.is_success:
            return outcome
        error, asked = _error(outcome, request), _retry_after(outcome)
        safe = repeatable or isinstance(outcome, NEVER_SENT)
        if not (isinstance(error, Unavailable) and safe) or tries >= retries or asked > LONGEST_PAUSE:
            raise error
        yield max(asked, min(FIRST_PAUSE * 2 ** min(tries, 16), LONGEST_PAUSE) * random.uniform(0.5, 1))
        tries += 1


def content(reply: httpx.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise PassonceError(f"the reply is not JSON: is {_place(reply.request)} a passonce server?") from None


def _error(outcome: Outcome, request: httpx.Request) -> PassonceError:
    if isinstance(outcome, httpx.RequestError):
        error = Unreachable(f"no reply from {_place(request)}: {str(outcome) or type(outcome).__name__}")
        error.__cause__ = outcome
        return error
    status = outcome.status_code
    try:
        said = outcome.json()
        detail, line = str(said["detail"]), said.get("line")
    except (ValueError, KeyError, TypeError):
        detail, line = f"{_place(request)} answered {status} {outcome.reason_phrase}", None
    return BY_STATUS.get(status, PassonceError)(detail, line, status)


def _retry_after(outcome: Outcome) -> float:
    asked = outcome.headers.get("retry-after", "") if isinstance(outcome, httpx.Response) else ""
    return float(asked) if asked.isdecimal() else 0.0


def _place(request: httpx.Request) -> str:
    """Without any password in the URL."""
    return f"{request.url.scheme}://{request.url.netloc.decode()}"
