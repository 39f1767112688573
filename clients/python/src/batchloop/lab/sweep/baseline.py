"""Tells with which case of a study each other case is compared."""

from collections.abc import Mapping, Sequence
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.site.node_change import NodeChange
from batchloop.scenario import plain_value
from batchloop.v1.options import FORMS

# The factors of a run with their cells, without the seed.
Case = tuple[tuple[str, Any], ...]
_NAMED_FACTORS = ("workload", "machine", "policy")
# These say which jobs come and when. By default, only cases that agree in them are compared.
_DEMAND = (
    *("workload", "workload_file", "config", "generate", "jobs"),
    *("from_seconds", "to_seconds", "first_job", "num_jobs", "load"),
)
# The levels at which these factors change nothing.
_NEUTRAL = {
    **{name: 0 for name, form in FORMS.items() if form == "Share"},
    **dict.fromkeys(("jitter", "launch_delay"), 0),
    **dict.fromkeys(("load", "pue"), 1),
}


def case_of(factors: Mapping[str, Any]) -> Case:
    return tuple((name, cell) for name, cell in factors.items() if name != "seed")


def baselines_of(cases: Sequence[Case], stated: Any = None) -> dict[Case, Case]:
    """`stated` is what the study says. A case that is a baseline itself, or has none, is absent."""
    if stated is None:
        plainest_first = sorted(cases, key=_changes_in)
        found = _first_of_each_demand(plainest_first)
        found = found or dict.fromkeys(plainest_first[1:], plainest_first[0])
        return {case: found[case] for case in cases if case in found}
    return _at_levels(cases, _levels_in(stated, cases))


def _changes_in(case: Case) -> int:
    """How many of its factors change the machine or the workload that the study was given."""
    return sum(
        bool(NodeChange.read(cell).amount)
        if name == "add_nodes"
        else name in _NEUTRAL and cell != _NEUTRAL[name]
        for name, cell in case
    )


def _first_of_each_demand(cases: Sequence[Case]) -> dict[Case, Case]:
    firsts: dict[Case, Case] = {}
    found = {
        case: firsts.setdefault(tuple(cell for cell in case if cell[0] in _DEMAND), case)
        for case in cases
    }
    return {case: first for case, first in found.items() if case != first}


def _at_levels(cases: Sequence[Case], levels: Mapping[str, Any]) -> dict[Case, Case]:
    """The first case at those levels that agrees in each other factor that both have.

    Only some cases have the factor that a parameter of one policy makes.
    """
    candidates = [dict(case) for case in cases if levels.items() <= dict(case).items()]
    if not candidates:
        raise BadInputError(f"baseline: no case has all of {', '.join(levels)} at those levels")
    shapes = [*dict.fromkeys(tuple(candidate) for candidate in candidates)]
    # For each set of factors to agree in, the first candidate with each choice of their cells.
    indexes: dict[Any, dict[tuple[Any, ...], dict[str, Any]]] = {}
    found: dict[Case, Case] = {}
    for case in cases:
        cells = dict(case)
        if levels.items() <= cells.items():
            continue
        for shape in shapes:
            shared = tuple(name for name in shape if name in cells and name not in levels)
            if (shape, shared) not in indexes:
                indexes[shape, shared] = {
                    tuple(candidate[name] for name in shared): candidate
                    for candidate in reversed(candidates)
                    if tuple(candidate) == shape
                }
            if match := indexes[shape, shared].get(tuple(cells[name] for name in shared)):
                found[case] = case_of(match)
                break
    if not found:
        raise BadInputError("baseline: no other case can be compared with it")
    return found


def _levels_in(stated: Any, cases: Sequence[Case]) -> dict[str, Any]:
    known: dict[str, dict[Any, None]] = {}
    for case in cases:
        for name, cell in case:
            known.setdefault(name, {})[cell] = None
    if not isinstance(stated, dict):
        stated = {_factor_with(stated, known): stated}
    if not stated:
        raise BadInputError("baseline: expected at least one factor with its level")
    levels = {}
    spellings = {_spelling(name): name for name in known}
    for key, value in stated.items():
        forms = (_spelling(form) for form in (key, f"policy_{key}", f"{key}_seconds"))
        name = next((spellings[form] for form in forms if form in spellings), "")
        if not name:
            raise BadInputError(
                f"baseline: expected one of the factors {', '.join(known)}, found {key!r}"
            )
        wanted = str(value) if name in _NAMED_FACTORS else plain_value(name, value)
        wanted = str(wanted).lower() if isinstance(wanted, bool) else wanted
        if isinstance(wanted, list | dict) or wanted not in known[name]:
            raise BadInputError(
                f"baseline: expected one of {', '.join(map(str, known[name])):.300} for {name}, "
                f"found {value!r}"
            )
        levels[name] = wanted
    return levels


def _factor_with(level: Any, known: Mapping[str, Mapping[Any, None]]) -> str:
    factors = [name for name in _NAMED_FACTORS if str(level) in known.get(name, ())]
    if len(factors) > 1:
        raise BadInputError(
            f"baseline: {level!r} is both a {factors[0]} and a {factors[1]}; write "
            f'{{ {factors[1]} = "{level}" }} or the like'
        )
    if not factors:
        names = ", ".join(cell for name in _NAMED_FACTORS for cell in known.get(name, ()))
        raise BadInputError(
            f"baseline: expected one of {names:.300}, or a table of factors with their levels, "
            f"found {level!r}"
        )
    return factors[0]


def _spelling(name: str) -> str:
    return name.lower().replace("-", "_")
