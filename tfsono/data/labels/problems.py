"""Gathering every fault in a set of labels, so that one run shows them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from tfsono.errors import InputError

MAX_SHOWN = 50


class Problems:
    """Faults, each under its origin: a file and an entry in it."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def add(self, origin: object, cause: object) -> None:
        """Note one fault. The origin is None where the cause names it."""
        self._messages.append(str(cause) if origin is None else f"{origin}: {cause}")

    @contextmanager
    def at(self, origin: object) -> Iterator[None]:
        """Note an InputError from the block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.add(origin, error)

    def raise_if_any(self) -> None:
        """Raise one InputError that lists the faults."""
        count = len(self._messages)
        if count == 1:
            raise InputError(self._messages[0])
        if count:
            rest = [f"and {count - MAX_SHOWN} more"] if count > MAX_SHOWN else []
            raise InputError(f"{count} problems in the labels:", *self._messages[:MAX_SHOWN], *rest)
