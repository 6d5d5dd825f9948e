"""Prints the steps of the Gymnasium environment in a CPU-second, beside those of Gymnasium's own CartPole."""

import time
from pathlib import Path
from typing import Any

import gymnasium

from scalesim import Scenario
from scalesim.gym import ScalingEnv

PROJECT = Path(__file__).parents[2]
STEPS = 200_000


def steps_per_second(env: gymnasium.Env[Any, Any], actions: list[int]) -> float:
    env.reset(seed=1)
    start = time.process_time()
    for number in range(STEPS):
        _, _, is_terminated, is_truncated, _ = env.step(actions[number % len(actions)])
        if is_terminated or is_truncated:
            env.reset()
    return STEPS / (time.process_time() - start)


def main() -> None:
    week = Scenario(PROJECT / "scenarios/bursty-load.toml", {"duration": "7d"})
    ours, cart_pole = ScalingEnv(week, PROJECT / "policies/hpa.yaml"), gymnasium.make("CartPole-v1").unwrapped
    baseline = max(steps_per_second(cart_pole, [0, 1]) for _ in range(3))
    for name, actions in (
        ("a change each 5 minutes", [12] * 20 + [14] * 20),
        ("a change at each step", [9, 15, 11, 17]),
    ):
        rate = max(steps_per_second(ours, actions) for _ in range(3))
        print(f"{name:<25} {rate:>9,.0f} steps per CPU-second, {rate / baseline:.2f} x CartPole")


if __name__ == "__main__":
    main()
