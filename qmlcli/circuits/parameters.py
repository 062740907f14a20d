"""Which parameters of a user's circuit take the features, and in what order."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from qiskit.circuit import Parameter

from qmlcli.support.errors import InputError, suggestion

# x[3], _x_3_ (as OpenQASM export writes that), x_3 and x3.
_NUMBERED = [re.compile(pattern) for pattern in (r"(.+)\[(\d+)\]", r"_(.+)_(\d+)_", r"(.*?\D)_?(\d+)")]


def in_natural_order(parameters: Iterable[Parameter]) -> list[Parameter]:
    """Sorted by name, with numbers compared by value: x10 follows x9."""

    def key(parameter: Parameter) -> tuple:
        stem, number = _split(parameter.name)
        pieces = [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", stem))]
        return pieces, number, parameter.name

    return sorted(parameters, key=key)


def default_features(parameters: Iterable[Parameter], n_features: int) -> list[Parameter]:
    ordered = in_natural_order(parameters)
    if named_x := [parameter for parameter in ordered if _split(parameter.name)[0] == "x"]:
        return _one_for_each_feature(named_x, n_features)
    if not ordered:
        raise InputError("The encoding circuit has no parameters. Leave the ones for the features unbound.")
    if len(ordered) == n_features and len({_split(parameter.name)[0] for parameter in ordered}) == 1:
        return ordered
    raise InputError(
        f"Cannot tell which of the circuit's {len(ordered)} parameters ({_names(ordered)}) take the "
        f"{n_features} features. Name those x[0], x[1] and so on, or list them under `features`."
    )


def listed_features(parameters: Iterable[Parameter], n_features: int, names: Sequence[str]) -> list[Parameter]:
    exact: dict[str, list[Parameter]] = {}
    by_stem: dict[str, list[Parameter]] = {}
    for parameter in in_natural_order(parameters):
        stem, number = _split(parameter.name)
        exact[parameter.name] = [parameter]
        by_stem.setdefault(stem, []).append(parameter)
        by_stem.setdefault(f"{stem}[{number}]", []).append(parameter)
    known = by_stem | exact
    for name in names:
        if name not in known:
            hint = suggestion(name, exact) if exact else "It has no parameters."
            raise InputError(f"`features` lists '{name}', which is not a parameter of the circuit. {hint}")
    chosen = [parameter for name in names for parameter in known[name]]
    if repeated := [parameter for parameter, count in Counter(chosen).items() if count > 1]:
        raise InputError(f"`features` lists {_names(repeated)} more than once.")
    return _one_for_each_feature(chosen, n_features)


def _one_for_each_feature(chosen: list[Parameter], n_features: int) -> list[Parameter]:
    if len(chosen) != n_features:
        raise InputError(
            f"The circuit takes {len(chosen)} features ({_names(chosen)}), but the rows have {n_features}. "
            "Change the circuit or `features`, or reduce the rows with preprocess.pca."
        )
    return chosen


def _split(name: str) -> tuple[str, int]:
    """A name's stem and number; -1 where it has none."""
    for pattern in _NUMBERED:
        if match := pattern.fullmatch(name):
            return match[1], int(match[2])
    return name, -1


def _names(parameters: list[Parameter], most: int = 6) -> str:
    return ", ".join([each.name for each in parameters[:most]] + ["..."] * (len(parameters) > most)) or "none"
