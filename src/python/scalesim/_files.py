"""Scenarios and policies from files."""

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from inspect import currentframe
from numbers import Integral, Real
from traceback import walk_stack

from . import _native

Path = str | os.PathLike[str]


class InputWarning(UserWarning):
    """A reason to doubt a result, such as a key of a manifest that is not modelled."""


class Scenario:
    """The world: load, workload, cold starts and faults.

    `settings` change keys of the file, as in `{"workload.capacity": 80}`.
    """

    def __init__(self, path: Path, settings: Mapping[str, object] | None = None) -> None:
        self._native, messages = _native.Scenario.load(path, _texts("scenario", settings or {}))
        self.name: str = self._native.name
        warn(messages)

    def __repr__(self) -> str:
        return f"<scalesim.Scenario {self.name}>"


class Policy:
    """A policy file, or anything else that the command's `-p` takes, such as a manifest.

    `settings` change its keys, as in `{"down.window": "10m"}`. `name` labels its results, and is the file's by default.
    """

    def __init__(self, path: Path, settings: Mapping[str, object] | None = None, *, name: str | None = None) -> None:
        self._native, messages = _native.Policy.load(path, _texts("policy", settings or {}))
        self.name: str = name or self._native.name
        warn(messages)

    def __repr__(self) -> str:
        return f"<scalesim.Policy {self.name}>"


def set_up(scenario: Scenario, policy: _native.Policy, priced_by: _native.Policy | None = None) -> _native.Setup:
    """The scenario's `price` is that of a replica of `priced_by`, or else of `policy`."""
    setup = _native.Setup(scenario._native, policy, priced_by or policy)
    warn(setup.warnings)
    return setup


def as_scenario(scenario: Scenario | Path) -> Scenario:
    return scenario if isinstance(scenario, Scenario) else Scenario(scenario)


def warn(messages: Iterable[str]) -> None:
    """Warns at the line of the caller's own code."""
    for message in messages:
        is_ours = [frame.f_globals.get("__package__") == __package__ for frame, _ in walk_stack(currentframe())]
        warnings.warn(message, InputWarning, stacklevel=[*is_ours, False].index(False) + 1)


def _texts(prefix: str, settings: Mapping[str, object]) -> list[str]:
    """Each setting as `--set` takes it. A key may have its prefix already, and a text is read as if it were typed."""
    keys = (key if key.startswith(("scenario.", "policy.")) else f"{prefix}.{key}" for key in settings)
    values = (value if isinstance(value, str) else _toml(value) for value in settings.values())
    return [f"{key}={value}" for key, value in zip(keys, values, strict=True)]


def _toml(value: object) -> str:
    match value:
        case bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case Integral():
            return str(int(value))
        case Real():
            return repr(float(value))
        case os.PathLike():
            return _toml(os.fspath(value))
        case Mapping():
            return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
        case Iterable():
            return "[" + ", ".join(map(_toml, value)) + "]"
    raise TypeError(f'a setting cannot be {value!r}; give a number, a list, a dict, or a text such as "90s"')
