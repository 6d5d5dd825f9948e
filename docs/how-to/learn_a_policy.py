"""Learns a scaling policy on one week, and compares it on the next with an HPA that is tuned on the same week.

Run it in a folder where you have run `scalesim init .`. The traffic is made up: a daily curve with noise and bursts.
"""

import argparse
import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

import scalesim
from scalesim import FunctionPolicy, Observation, Policy, Scenario
from scalesim.gym import ScalingEnv

CAPACITY = 100
LOAD = [
    {"shape": "daily", "low": 300, "high": 1500, "weekly": [1, 1, 1, 1, 0.9, 0.6, 0.6], "noise": {"sd": 0.08}},
    {"shape": "bursts", "rate": 300, "lasts": "10m", "every": "6h"},
]
HPA = "policies/hpa.yaml"
TRAINING_SEEDS, TEST_SEEDS = range(1, 4), range(101, 111)


def period(number: int, days: int) -> Scenario:
    times = {"measure_from": "0s", "skip": f"{number * days}d", "duration": f"{(number + 1) * days}d"}
    return Scenario("scenarios/bursty-load.toml", {"load": LOAD, "slo.availability": "99.9%", **times})


class Headroom:
    """Enough replicas for a slowly fading peak of the request rate, times a factor, and some to spare."""

    def __init__(self, weights: Sequence[float]) -> None:
        self.factor, self.spare, self.fade = 1 + 0.3 * weights[0], 3 * weights[1], 0.01 * math.exp(weights[2])
        self.peak = 0.0

    def count(self, rate: float) -> int:
        self.peak = max(rate, self.peak * (1 - self.fade))
        return math.ceil(self.factor * self.peak / CAPACITY + self.spare)

    def __call__(self, seen: Observation) -> int:
        return self.count(seen.signals["rate"] or 0.0)


def learn(week: Scenario, rounds: int) -> Headroom:
    """The cross-entropy method, on the environment's default reward."""
    env = ScalingEnv(week, HPA, signals=["rate"])
    rate = env.observation_names.index("rate")

    def total_reward(weights: Sequence[float], seed: int) -> float:
        agent, (observation, _), total, is_over = Headroom(weights), env.reset(seed=seed), 0.0, False
        while not is_over:
            observation, reward, _, is_over, _ = env.step(agent.count(float(observation[rate])))
            total += reward
        return total

    dice, mean, spread = np.random.default_rng(1), np.array([1.0, 1.0, 0.0]), np.array([0.7, 0.7, 1.5])
    for number in range(rounds):
        tried = dice.normal(mean, spread, (16, 3)).tolist()
        rewards = [total_reward(weights, TRAINING_SEEDS[number % 3]) for weights in tried]
        best = np.array(tried)[np.argsort(rewards)[-4:]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.05
    return Headroom(mean.tolist())


def tune(week: Scenario) -> Policy:
    """The cheapest target and scale-down window that meet the SLO in every training seed."""
    keys = "spec.metrics.0.resource.target.averageUtilization", "spec.behavior.scaleDown.stabilizationWindowSeconds"
    grid = [(target, window) for target in range(40, 88, 2) for window in (60, 300, 900, 1800)]
    policies = [Policy(HPA, dict(zip(keys, point, strict=True))) for point in grid]

    def cost(policy: Policy) -> float:
        runs = scalesim.run(week, policy, seeds=TRAINING_SEEDS)
        return fmean(run["machine_hours"] if run["slo_met"] else math.inf for run in runs)

    return min(policies, key=cost)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--days", type=int, default=7)
    flags.add_argument("--rounds", type=int, default=9)
    given = flags.parse_args()
    first, second = period(0, given.days), period(1, given.days)
    learned = FunctionPolicy(learn(first, given.rounds), HPA, signals=["rate"])
    print("policy     SLO met  error rate  machine-hours  reversals")
    for name, policy in (("tuned HPA", tune(first)), ("learned", learned)):
        runs = scalesim.run(second, policy, seeds=TEST_SEEDS)
        met, errors, hours, reversals = (
            fmean(run[measure] for run in runs) for measure in ("slo_met", "error_rate", "machine_hours", "reversals")
        )
        print(f"{name:<9}  {10 * met:>4.0f}/10  {errors:>10.3%}  {hours:>13,.0f}  {reversals:>9,.0f}")


if __name__ == "__main__":
    main()
