"""The Python examples of the manual run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/how-to/python.md"])
def test_the_examples_run(page: str) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True)


def test_the_example_that_learns_a_policy_reports_on_both() -> None:
    script = [sys.executable, PROJECT / "docs/how-to/learn_a_policy.py", "--days", "1", "--rounds", "1"]
    printed = subprocess.run(script, check=True, capture_output=True, text=True).stdout
    assert re.search(r"tuned HPA +\d+/10 .*\nlearned +\d+/10 ", printed)
