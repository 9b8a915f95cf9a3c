"""Which inputs from data an experiment's trials have used, and what the user calls them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cimba._engine._evidence import ATTACHMENT, Evidence
from cimba._engine._samplers import Sampler
from cimba._engine._timetables import RateProfile
from cimba._experiment.keys import item_name
from cimba._experiment.objects import reachable
from cimba._experiment.survey import Sealed, Survey
from cimba._experiment.table import TrialTable

_DEEPEST = 3  # levels of lists and dicts that a name may have


def inputs_used(table: TrialTable) -> list[Evidence]:
    """But for those that a trial made of its own random data, which other seeds never see."""

    def find() -> list[Evidence]:
        users: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for trial, used in table.attached(ATTACHMENT):
            for each in used:
                users[each].append(trial)
        found: dict[int, Evidence] = {}
        for each, trials in users.items():
            evidence = Evidence(*each)
            is_repeated = table.replication[trials].max() > table.replication[trials].min()
            if not evidence.is_from_trial or is_repeated or not table.replication.any():
                found.setdefault(evidence.key, evidence)
        return list(found.values())

    return table.derived("inputs used", find)


def fitted_remark(table: TrialTable) -> str:
    if not (sizes := [each.size for each in inputs_used(table)]):
        return ""
    which = "an input from" if len(sizes) == 1 else f"{len(sizes)} inputs from as few as"
    return (
        f"\nThe intervals omit the error of {which} {min(sizes):,} observations; see "
        "input_uncertainty()."
    )


def names_of(used: list[Evidence], table: TrialTable, survey: Survey, subject: Any) -> list[str]:
    """By a parameter or a variable that holds each, if there is one."""
    places = [
        (n, x) for cross in table.design.crosses for n in cross.levels for x in cross.levels[n]
    ]
    places += [(each.label, each.value) for each in survey.variables if " " not in each.label]
    # A module's variables give names, but a walk through all that they hold could take long.
    namespaces = {id(each.__globals__): each.__globals__ for each in survey.functions}
    for each in [*reachable([subject], (Sealed,), set(namespaces)), *namespaces.values()]:
        if type(each) is dict:
            places += [(n, x) for n, x in each.items() if type(n) is str and x is not subject.roots]
    found = [each for name, value in places for each in _named(name, value, _DEEPEST)]
    known: dict[int, str] = {}
    for _, key, name in sorted(found, key=lambda each: (each.is_part, "[" in each.name)):
        known.setdefault(key, name)
    names = [known.get(each.key, each.title) for each in used]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} #{names[: i + 1].count(name)}"
        for i, name in enumerate(names)
    ]


def _is_input(value: Any) -> bool:
    return issubclass(type(value), Sampler | RateProfile)


class _Naming(NamedTuple):
    is_part: bool  # of the input that has that name
    key: int
    name: str


def _named(name: str, value: Any, depth: int) -> Iterator[_Naming]:
    """For each input in the value."""
    items: Iterable[tuple[Any, Any]] = ()
    if _is_input(value):
        if estimate := getattr(value, "_estimate", None):
            yield _Naming(False, estimate.evidence.key, name)
        for part in getattr(value, "_parts", ()):
            yield from (_Naming(True, each.key, name) for each in _named(name, part, 0))
    elif depth and type(value) in (dict, list, tuple):
        items = value.items() if type(value) is dict else enumerate(value)
    for key, item in items:
        if type(item) in (dict, list, tuple) or _is_input(item):
            yield from _named(item_name(name, key), item, depth - 1)
