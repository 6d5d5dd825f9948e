import math

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import scalesim
from scalesim import FunctionPolicy, Policy, Scenario
from scalesim.gym import ScalingEnv, Step


def play(env: ScalingEnv, count: int, seed: int = 1) -> tuple[list[float], list[Step], dict[str, float]]:
    """The rewards, the steps and the measures of an episode that always asks for `count`."""
    env.reset(seed=seed)
    rewards, steps = [], []
    while True:
        _, reward, is_terminated, is_truncated, info = env.step(count)
        assert not is_terminated
        rewards.append(reward)
        steps.append(info["step"])
        if is_truncated:
            return rewards, steps, info["measures"]


@pytest.mark.filterwarnings("error")
def test_gymnasiums_own_check_passes() -> None:
    env = gymnasium.make("scalesim/Scaling-v0", scenario="scenarios/bursty-load.toml", within="policies/hpa.yaml")
    check_env(env.unwrapped)


def test_an_observation_has_the_calendar_the_counts_and_the_signals() -> None:
    world = Scenario("steady.toml", {"start": "2026-03-04T18:30:00Z", "metrics.noise": False})
    env = ScalingEnv(world, (1, 20), signals=["rate"], interval="30s")
    env.reset()
    observation = dict(zip(env.observation_names, env.step(12)[0], strict=True))
    expected = {"hour": 18.5 + 30 / 3600, "weekday": 2, "desired": 12, "ready": 10, "rate": 500, "rate_reporting": 1}
    assert observation == pytest.approx(expected)


def test_the_default_reward_is_the_share_of_the_maximum_and_the_burn_rate() -> None:
    env = ScalingEnv("steady.toml", (1, 20), interval="1m")
    rewards, _, _ = play(env, 10)
    assert rewards == pytest.approx([-10 / 20] * 60)
    # Four replicas fail 20% of the requests, where the SLO allows 1%.
    assert play(env, 4)[0][-1] == pytest.approx(-(4 / 20 + 20), rel=1e-3)
    own = ScalingEnv("steady.toml", (1, 20), interval="1m", reward=lambda step: step.offered)
    assert sum(play(own, 10)[0]) == pytest.approx(500 * 3600)
    with pytest.raises(gymnasium.error.ResetNeeded):
        own.step(10)


@pytest.mark.parametrize("scenario", ["outage-in-the-trough", "lag-cycle", "node-churn"])
def test_the_steps_add_up_to_the_measures_of_the_same_run(scenario: str) -> None:
    world = Scenario(f"scenarios/{scenario}.toml", {"measure_from": "10m"})
    rewards, steps, measures = play(ScalingEnv(world, (1, 20), signals=["cpu"]), 3, seed=5)
    assert rewards[:40] == [0] * 40
    assert rewards[40] < 0
    for total in ("offered", "served", "failed", "replica_hours"):
        assert math.fsum(getattr(step, total) for step in steps) == pytest.approx(measures[total])
    [row] = scalesim.run(world, FunctionPolicy(lambda _: 3, (1, 20)), seeds=[5])
    assert repr(measures) == repr({name: row[name] for name in measures})


def test_an_action_passes_through_the_bounds_and_the_guard() -> None:
    world = Scenario("steady.toml", {"fault": [{"kind": "create-failure"}]})
    guard = {"kind": "create-health", "probe": "before-destroying"}
    unguarded, guarded = (Policy("policies/cpu.toml", {"min": 6, **more}) for more in ({}, {"guard": guard}))
    assert play(ScalingEnv(world, unguarded), 0)[2]["final_ready"] == 6
    assert play(ScalingEnv(world, guarded), 0)[2]["final_ready"] == 10


def test_an_agent_scales_the_service_that_it_names() -> None:
    other = {"load": [{"shape": "constant", "rate": 100}], "workload": {"capacity": 100}}
    world = Scenario("steady.toml", {"name": "first", "service.second": other})
    rules = Policy("policies/cpu.toml", {"service.second": {"max": 9, "rule": {"kind": "fixed", "replicas": 2}}})
    _, steps, _ = play(ScalingEnv(world, rules, service="second", interval="10m"), 9)
    assert steps[-1].offered == pytest.approx(100 * 600)
    assert steps[-1].replica_hours == pytest.approx(9 / 6)
    with pytest.raises(scalesim.Error, match="name one of `second`"):
        ScalingEnv(world, rules, service="third")
