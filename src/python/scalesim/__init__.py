"""A discrete-event simulator for autoscaling policies.

`run` gives the measures of a scenario under a policy, and `timeline` shows one run over time. A policy is a file, or a
`FunctionPolicy`. `scalesim.gym` has an environment for Gymnasium.
"""

from ._files import InputWarning, Policy, Scenario
from ._function import FunctionPolicy, Observation
from ._native import Error
from ._runs import run, timeline

__all__ = ["Error", "FunctionPolicy", "InputWarning", "Observation", "Policy", "Scenario", "run", "timeline"]
