"""These tests run against the installed package, in a folder that has the bundled examples."""

import subprocess
import sys
from pathlib import Path

import pytest

STEADY = """
duration = "1h"
load = [{ shape = "constant", rate = 500 }]
cold_start.stages = "60s"
workload = { capacity = 100, replicas = 10, arrivals = "even", service_cv = 0 }
slo.availability = "99%"
"""


@pytest.fixture(autouse=True)
def examples(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    subprocess.run(["scalesim", "init", "."], check=True, capture_output=True)
    Path("steady.toml").write_text(STEADY)
