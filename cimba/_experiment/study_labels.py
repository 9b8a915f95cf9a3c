"""Checks a report's `labels` against all the names that a page of its study could show."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cimba._engine._errors import suggestion
from cimba._experiment.keys import plain_key
from cimba._experiment.records import CALENDAR, WEEKDAYS, tables_in
from cimba._experiment.report import label
from cimba._experiment.results import Results
from cimba._experiment.showing import ReportOptions
from cimba._page.floor import Floor
from cimba._page.marks import GATES


def by_shown_name(labels: Mapping[Any, str]) -> dict[str, str]:
    """A group or a parameter's value may be given as itself, such as 2 or an Enum."""
    return {name_for(key): words for key, words in labels.items()}


def name_for(value: Any) -> str:
    return label(plain_key(value, label(value)))


def check_labels(
    results: Results, wishes: ReportOptions, others: Iterable[str], is_sure: bool
) -> None:
    """`others` are the names of its entities and replay. `is_sure` says that it lacks no replay."""
    unknown = [x for x in wishes.labels if x not in wishes.asked and not _is_a_priority(x)]
    known = {*wishes.asked, *others, *_names_in(results)} if unknown else set()
    for name in (each for each in unknown if each not in known):
        columns = (each for each in sorted(known) if each.endswith(f".{name}"))
        hint = suggestion(next(columns, name), sorted(known))
        # Any other may be a kind of customer that the replayed trial lacks.
        if is_sure and hint.endswith("?"):
            raise KeyError(f"labels= names {name!r}, which is not in the study{hint}")
        print(f"labels= names {name!r}, which is not on the page{hint}", file=sys.stderr)


def names_on(floor: Floor) -> Iterator[str]:
    log = floor.log
    yield from (*GATES, *log.processes.kinds, *log.items.kinds, *(x.name for x in log.entities))


def _is_a_priority(name: str) -> bool:
    """Which ones occur depends on the trial."""
    return re.fullmatch(r"priority -?[\d.]+", name) is not None


def _names_in(results: Results) -> Iterator[str]:
    """Whether or not this page shows them, so that several pages can share their labels."""
    table, design = results._finished(), results._design
    yield from (*table.names, *design.params(0), *design.swept, *results._captured().names)
    for name in design.swept:
        yield from map(name_for, design.point_column(name).tolist())
    keys = [key for name in table.names for key in table.keys(name) or ()]
    for source, pieces in tables_in(table).items():
        yield from (source, "key", *CALENDAR, *WEEKDAYS)
        for piece in pieces:
            keys.append(piece.key)
            for name, column in piece.columns.items():
                yield f"{source}.{name}"
                if column.sort != "reals":  # so it can make groups
                    yield name
                if column.sort in ("labels", "booleans"):
                    keys += column.labels or (False, True)
    for key in keys:
        yield from map(name_for, key if type(key) is tuple else (key,))
