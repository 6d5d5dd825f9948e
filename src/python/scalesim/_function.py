"""Policies that are written in Python."""

import copy
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, SupportsIndex

from . import _native
from ._files import Path, Policy

Within = tuple[int, int] | Policy | Path


class Observation(NamedTuple):
    """What a real controller could know when it decides."""

    seconds: float
    """The time since the start of the run."""
    unix_seconds: float
    desired: int
    """The count that was last asked for, with the replicas that are still starting."""
    ready: int
    signals: dict[str, float | None]
    """The latest sample of each signal that has been delivered. `None` if no replica has reported it."""
    reporting: dict[str, float]
    """The share of the ready replicas that are in each sample."""


class FunctionPolicy:
    """A policy whose `decide` gets an `Observation` at each `interval`, and returns a count, or `None` for no change.

    `within` is either the bounds, as `(min, max)`, or a policy whose autoscaler `decide` replaces. The bounds, guard,
    pod sizes and first count are then that policy's. If it scales several services, name one with `service`.

    Each run gets a deep copy of `decide`. So keep any state in an object with `__call__`, and not in a closure.
    """

    def __init__(
        self,
        decide: Callable[[Observation], SupportsIndex | None],
        within: Within,
        *,
        signals: Sequence[str] = ("cpu",),
        interval: str = "15s",
        service: str | None = None,
        name: str | None = None,
    ) -> None:
        self._native = external(within, service, interval, signals)
        self.decide = decide
        self.signals = tuple(signals)
        self.name: str = name or str(getattr(decide, "__name__", type(decide).__name__))

    def __repr__(self) -> str:
        return f"<scalesim.FunctionPolicy {self.name}>"

    def _for_one_run(self) -> "FunctionPolicy":
        fresh = copy.copy(self)
        fresh.decide = copy.deepcopy(self.decide)
        return fresh

    def _count(self, values: list[float]) -> int | None:
        """The decision for the native side's observation."""
        seconds, unix_seconds, desired, ready = values[:4]
        reporting = dict(zip(self.signals, values[5::2], strict=True))
        signals = {name: it if reporting[name] else None for name, it in zip(self.signals, values[4::2], strict=True)}
        count = self.decide(Observation(seconds, unix_seconds, int(desired), int(ready), signals, reporting))
        return None if count is None else replica_count(count)


def external(within: Within, service: str | None, interval: str, signals: Sequence[str]) -> _native.Policy:
    """A policy that leaves its decisions to Python."""
    if not isinstance(within, tuple):
        policy = within if isinstance(within, Policy) else Policy(within)
        return policy._native.with_external_scaler(service, interval, signals)
    if service is not None:
        raise ValueError("bounds are for the scenario's first service; for another, give a policy that scales it")
    return _native.Policy.external(within, interval, signals)


def replica_count(count: SupportsIndex) -> int:
    """The count as the native side takes it, which then applies the bounds."""
    try:
        return min(max(operator.index(count), 0), 2**31)
    except TypeError:
        raise TypeError(f"a replica count must be a whole number, not {count!r}; round it with math.ceil") from None
