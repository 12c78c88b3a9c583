"""What producers have in common, whichever broker they add to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Self

from passonce_client import bodies


class BaseProducer(ABC):
    stream: str

    def learn(
        self, x: Any, y: Any = None, weight: float | None = None, *, key: str | None = None, **options: Any
    ) -> str:
        """One example. Entries with the same `key` are learned once."""
        return self._add(bodies.encode(bodies.example(x=x, y=y, weight=weight)), key, options)

    def label(
        self, id: str | int, y: Any, weight: float | None = None, *, key: str | None = None, **options: Any
    ) -> str:
        """The late label of what was predicted under this id."""
        return self._add(bodies.encode(bodies.example(id=id, y=y, weight=weight)), key, options)

    def learn_body(self, data: bytes | str, format: str, *, key: str | None = None, **options: Any) -> str:
        """Examples in any format that the server reads, as one entry."""
        return self._add(data, key, options | {"format": format})

    def learn_many(
        self, examples: Iterable[Mapping[str, Any]], *, batch: int = 1000, key: str | None = None, **options: Any
    ) -> list[str]:
        """Any number of `{"x": ..., "y": ...}`, in order, a batch an entry."""
        key, ids = bodies.checked_key(key), []
        for part in bodies.batches(examples, batch):
            with bodies.placed(part, key):
                ids.append(self.learn_body(part.data, "ndjson", key=f"{key}:{part.before}", **options))
        return ids

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _add(self, data: bytes | str, key: str | None, options: Mapping[str, Any]) -> str:
        """Returns the entry's id, once the broker has it."""
