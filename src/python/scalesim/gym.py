"""An environment for Gymnasium, which steps from one scaling decision to the next. It needs `scalesim[gym]`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, SupportsIndex

import gymnasium
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._files import Path, Scenario, as_scenario, set_up
from ._function import Within, external, replica_count
from ._runs import Engine

__all__ = ["ScalingEnv", "Step", "default_reward"]

_DAY = 86_400.0
_THURSDAY = 3
"""The weekday of 1 January 1970, with Monday as 0."""


class Step(NamedTuple):
    """What happened to the scaled service between two decisions. It is all 0 before the scenario's `measure_from`."""

    seconds: float
    offered: float
    served: float
    failed: float
    slow: float
    """The served requests that took longer than the SLO's latency."""
    late_seconds: float
    """The time for which a queue's lag was over the SLO's."""
    replica_hours: float
    machine_hours: float
    burn_rate: float
    """The share of bad requests, over the share that the SLO allows."""
    max_replicas: int


def default_reward(step: Step) -> float:
    """Running at the maximum costs 1 a step, and so does spending the error budget as fast as the SLO allows."""
    if step.seconds == 0:
        return 0.0
    return -(3600 * step.replica_hours / step.seconds / step.max_replicas + step.burn_rate)


class ScalingEnv(gymnasium.Env[NDArray[np.float32], SupportsIndex]):
    """An episode is one run of a scenario. An action is the replica count to ask for.

    `within`, `signals`, `interval` and `service` are as for `scalesim.FunctionPolicy`. `observation_names` says what
    each number of an observation is. A signal with no sample is 0, and so is its share of replicas that report.

    The `info` of each step has its `Step` as "step", and that of the last has the run's "measures". The last step is
    truncated, and repeats the observation before it.
    """

    def __init__(
        self,
        scenario: Scenario | Path,
        within: Within,
        *,
        signals: Sequence[str] = ("cpu", "rate"),
        interval: str = "15s",
        service: str | None = None,
        engine: Engine = "flow",
        reward: Callable[[Step], float] = default_reward,
    ) -> None:
        self._setup = set_up(as_scenario(scenario), external(within, service, interval, signals))
        self._engine = engine
        self._reward = reward
        self._simulation: _native.Simulation | None = None
        self._max = self._start(1).bounds[1]

        readings = [name for signal in signals for name in (signal, f"{signal}_reporting")]
        self.observation_names = ["hour", "weekday", "desired", "ready", *readings]
        """The hour has its fraction, and is in UTC. Monday is weekday 0."""
        unbounded = float(np.finfo(np.float32).max)
        highest = [24, 6, unbounded, unbounded] + [unbounded, 1] * len(signals)
        self.observation_space = gymnasium.spaces.Box(0, np.array(highest, np.float32), dtype=np.float32)
        self.action_space = gymnasium.spaces.Discrete(self._max + 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Starts a run. With a `seed`, its traffic is that of the same seed in `scalesim.run`."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**62)) if seed is None else seed
        self._simulation = self._start(seed)
        return _observation(self._simulation), {"seed": seed}

    def step(self, action: SupportsIndex) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        simulation = self._simulation
        if simulation is None or simulation.is_finished:
            raise gymnasium.error.ResetNeeded("call `reset` to start a run")
        simulation.decide(replica_count(action))
        while not simulation.advance():
            pass
        step = Step._make([*simulation.take_totals(), self._max])
        is_over = simulation.is_finished
        info = {"step": step, "measures": simulation.measures()[0]} if is_over else {"step": step}
        return _observation(simulation), self._reward(step), False, is_over, info

    def _start(self, seed: int) -> _native.Simulation:
        simulation = _native.Simulation(self._setup, self._engine, seed, False)
        while not simulation.advance():
            pass
        return simulation


def _observation(simulation: _native.Simulation) -> NDArray[np.float32]:
    values = simulation.observation
    days, seconds = divmod(values[1], _DAY)
    values[0], values[1] = seconds / 3600, (days + _THURSDAY) % 7
    return np.array(values, np.float32)


gymnasium.register("scalesim/Scaling-v0", "scalesim.gym:ScalingEnv")
