"""Runs simulations, and gives their results in the forms that `pandas.DataFrame` takes."""

import os
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event
from typing import Any, Literal

from . import _native
from ._files import Path, Policy, Scenario, as_scenario, set_up
from ._function import FunctionPolicy

AnyPolicy = Policy | FunctionPolicy | Path
Engine = Literal["flow", "request"]


def run(
    scenario: Scenario | Path,
    policies: AnyPolicy | Iterable[AnyPolicy],
    *,
    seeds: int | Iterable[int] = 10,
    engine: Engine = "flow",
    jobs: int | None = None,
    by_service: bool = False,
) -> list[dict[str, Any]]:
    """A row for each policy and seed, with the columns of `runs.csv`. A measure with no value is NaN.

    A number of `seeds` means those from 1. Policies from files run on `jobs` threads, without the GIL; the default is
    one for each core. With `by_service`, each named service has a row, as in `services.csv`.

    Each policy needs a name of its own. If the scenario states no CPU request, its `price` is that of a replica of the
    first policy, so compare costs only within one call.
    """
    world = as_scenario(scenario)
    all_policies = _as_policies(policies)
    all_seeds = list(range(1, seeds + 1) if isinstance(seeds, int) else seeds)
    stop = Event()

    def rows(policy: Policy | FunctionPolicy, setup: _native.Setup, seed: int) -> list[dict[str, Any]]:
        total, services = _simulate(_native.Simulation(setup, engine, seed, False), policy, stop).measures()
        labels = {"scenario": world.name, "policy": policy.name, "seed": seed}
        if by_service and services:
            return [{**labels, "service": name, **measures} for name, measures in services]
        return [{**labels, **total}]

    pairs = [(policy, set_up(world, policy._native, all_policies[0]._native)) for policy in all_policies]
    runs = [(policy, setup, seed) for policy, setup in pairs for seed in all_seeds]
    threads = ThreadPoolExecutor(os.cpu_count() if jobs is None else jobs)
    try:
        # A function needs the GIL for each decision, so threads would only slow it.
        started = [threads.submit(rows, *one) if isinstance(one[0], Policy) else None for one in runs]
        results = [future.result() if future else rows(*one) for one, future in zip(runs, started, strict=True)]
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)
    return [row for result in results for row in result]


def timeline(
    scenario: Scenario | Path, policy: AnyPolicy, *, seed: int = 1, engine: Engine = "flow", service: str | None = None
) -> dict[str, list[float]]:
    """One run of one service over time, with the columns of the command's `timelines/`. The default is the first."""
    policy = _as_policy(policy)
    simulation = _native.Simulation(set_up(as_scenario(scenario), policy._native), engine, seed, True)
    timelines = dict(_simulate(simulation, policy, Event()).timelines())
    if service is not None and service not in timelines:
        raise ValueError(f"there is no service {service!r}; use one of {list(timelines)}")
    return timelines[service or next(iter(timelines))]


def _as_policies(given: AnyPolicy | Iterable[AnyPolicy]) -> list[Policy | FunctionPolicy]:
    each = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    policies = [_as_policy(policy) for policy in each]
    for name, count in Counter(policy.name for policy in policies).items():
        if count > 1:
            raise ValueError(f"{count} policies are called {name!r}; name each, as in scalesim.Policy(path, name=...)")
    return policies


def _as_policy(policy: AnyPolicy) -> Policy | FunctionPolicy:
    if callable(policy):
        raise TypeError("a function needs bounds to be a policy: scalesim.FunctionPolicy(function, within=(1, 100))")
    return policy if isinstance(policy, Policy | FunctionPolicy) else Policy(policy)


def _simulate(simulation: _native.Simulation, policy: Policy | FunctionPolicy, stop: Event) -> _native.Simulation:
    """Runs to the end, unless `stop` is set first."""
    if isinstance(policy, FunctionPolicy):
        policy = policy._for_one_run()
    while not stop.is_set():
        if not simulation.advance():
            continue
        if simulation.is_finished or isinstance(policy, Policy):
            return simulation
        simulation.decide(policy._count(simulation.observation))
    raise CancelledError
