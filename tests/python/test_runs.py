import math
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import scalesim
from scalesim import FunctionPolicy, Observation, Policy, Scenario


def command(line: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["scalesim", *line.split()], capture_output=True, text=True)


def assert_same_as_file(ours: pd.DataFrame, path: str) -> None:
    """The files have twelve digits, and the columns of a diagnosis only if one was made."""
    theirs = pd.read_csv(path)
    shared = [column for column in ours.dropna(axis="columns", how="all") if column != "policy"]
    assert len(shared) > 10
    pd.testing.assert_frame_equal(ours[shared], theirs[shared], check_dtype=False, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(("scenario", "policy"), [("bursty-load", "hpa.yaml"), ("lag-cycle", "cpu.toml")])
def test_measures_and_timelines_are_those_of_the_command(scenario: str, policy: str) -> None:
    files = f"scenarios/{scenario}.toml -p policies/{policy}"
    done = command(f"run {files} --set scenario.growth=1.2 --set policy.guard.kind=create-health --seeds 3 --out out")
    assert done.returncode == 0, done.stderr
    world, rules = (
        Scenario(f"scenarios/{scenario}.toml", {"growth": 1.2}),
        Policy(f"policies/{policy}", {"guard.kind": "create-health"}),
    )
    assert_same_as_file(pd.DataFrame(scalesim.run(world, rules, seeds=3)), "out/runs.csv")
    assert_same_as_file(pd.DataFrame(scalesim.timeline(world, rules)), f"out/timelines/{scenario}/{rules.name}.csv")


def test_policies_are_told_apart_by_name_and_priced_by_the_first() -> None:
    manifest = """
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 10, maxReplicas: 10}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web, resources: {requests: {cpu: CORES}}}]}}}
"""
    Path("small.yaml").write_text(manifest.replace("CORES", "1"))
    Path("large.yaml").write_text(manifest.replace("CORES", "2"))
    world = Scenario("steady.toml", {"price": 0.1})
    # Ten replicas for an hour.
    assert [row["cost"] for row in scalesim.run(world, ["small.yaml", "large.yaml"], seeds=1)] == pytest.approx([1, 2])
    with pytest.raises(ValueError, match="2 policies are called 'cpu'"):
        scalesim.run(world, [Policy("policies/cpu.toml", {"down.window": it}) for it in ("1m", "10m")])


def test_settings_may_be_tables_and_each_service_has_a_row() -> None:
    back = {"workload": {"capacity": 100, "replicas": 30}}
    calls = [{"to": "back", "per_request": 2}]
    world = Scenario("steady.toml", {"name": "front", "workload.replicas": 20, "service.back": back, "calls": calls})
    rows = scalesim.run(world, FunctionPolicy(lambda _: 20, (1, 20)), seeds=[7], by_service=True)
    assert [(row["service"], row["seed"]) for row in rows] == [("front", 7), ("back", 7)]
    assert [row["offered"] for row in rows] == pytest.approx([500 * 3600, 1000 * 3600])
    assert scalesim.timeline(world, "policies/cpu.toml", service="back")["ready"][-1] == 30


def cpu_undamped(seen: Observation) -> int | None:
    cpu = seen.signals["cpu"]
    if cpu is None or abs(cpu - 0.6) <= (0.1 + 1e-9) * 0.6:
        return None
    return math.ceil(max(seen.ready, 1) * cpu / 0.6 - 1e-9)


@pytest.mark.parametrize("engine", ["flow", "request"])
@pytest.mark.parametrize("scenario", ["brief-dips", "outage-in-the-trough", "flapping"])
def test_a_copy_of_a_bundled_policy_gives_its_measures_bit_for_bit(scenario: str, engine: str) -> None:
    original = Policy("policies/cpu-undamped.toml")
    copy = FunctionPolicy(cpu_undamped, within=original, name=original.name)
    world = Scenario(
        f"scenarios/{scenario}.toml",
        {"duration": "1h", "measure_from": "0s", "fault": []} if engine == "request" else {},
    )
    theirs, ours = (scalesim.run(world, policy, seeds=2, engine=engine) for policy in (original, copy))
    assert repr(ours) == repr(theirs)
    assert engine == "request" or ours[0]["changes"] > 0


def test_each_run_starts_with_a_fresh_copy_of_a_policys_state() -> None:
    class OneMoreEachTime:
        count = 0

        def __call__(self, _: Observation) -> int:
            self.count += 1
            return self.count

    rows = scalesim.run("steady.toml", FunctionPolicy(OneMoreEachTime(), (1, 100), interval="5m"), seeds=2)
    assert [(row["policy"], row["final_replicas"]) for row in rows] == [("OneMoreEachTime", 12)] * 2


def test_a_function_sees_samples_late_and_not_at_all_in_a_gap() -> None:
    seen: dict[float, float | None] = {}

    class Recorder:
        def __call__(self, now: Observation) -> None:
            seen[now.seconds] = now.signals["rate"]

    faults = [{"kind": "load-surge", "from": "10m", "factor": 1.5}, {"kind": "metrics-gap", "from": "30m"}]
    world = Scenario("steady.toml", {"fault": faults, "metrics": {"delay": "2m", "noise": False}})
    scalesim.run(world, FunctionPolicy(Recorder(), (1, 20), signals=["rate"], interval="1m"), seeds=1)
    assert [seen[minute * 60] for minute in (11, 20, 40)] == [pytest.approx(500), pytest.approx(750), None]


def test_errors_have_the_text_of_the_command_and_warnings_are_pythons() -> None:
    with pytest.raises(scalesim.Error) as raised:
        Policy("policies/cpu.toml", {"down.windw": "5m"})
    assert command("run steady.toml -p policies/cpu.toml --set policy.down.windw=5m").stderr == f"{raised.value}\n"
    with pytest.warns(scalesim.InputWarning, match="falls outside the run") as warned:
        Scenario("steady.toml", {"fault": [{"kind": "crash", "from": "2h"}]})
    assert warned[0].filename == __file__
    with pytest.raises(scalesim.Error, match="did you mean `cpu`"):
        FunctionPolicy(cpu_undamped, (1, 5), signals=["cpus"])
    with pytest.raises(ValueError, match="give bounds"):
        FunctionPolicy(cpu_undamped, (5, 1))
    with pytest.raises(TypeError, match="whole number"):
        scalesim.run("steady.toml", FunctionPolicy(lambda _: 2.5, (1, 5)))
    with pytest.raises(ZeroDivisionError):
        scalesim.run("steady.toml", FunctionPolicy(lambda seen: seen.ready // 0, (1, 5)))


def test_the_command_has_its_exit_codes_and_records_its_own_arguments() -> None:
    assert command("run missing.toml").returncode == 2
    check = "name = 'cheap', scenario = 'steady.toml', policy = 'policies/cpu.toml', require = ['machine_hours <= 1']"
    Path("suite.toml").write_text(f"check = [{{ {check} }}]")
    assert command("check suite.toml").returncode == 1
    assert command("run steady.toml -p policies/cpu.toml --out out").returncode == 0
    assert "<pre>scalesim run steady.toml -p policies/cpu.toml --out out</pre>" in Path("out/report.html").read_text()


def test_ctrl_c_stops_runs_that_would_take_hours() -> None:
    script = """
import scalesim
world = scalesim.Scenario("steady.toml", {"duration": "1000d"})
print(flush=True)
scalesim.run(world, "policies/cpu.toml", engine="request")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
