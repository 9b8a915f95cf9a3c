"""An event log, as users read it, whichever front end recorded it."""

import operator
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import finite_number
from cimba._engine._dates import MOMENTS, Dates, Moment
from cimba._engine._errors import suggestion
from cimba._experiment.gantt import plot_gantt
from cimba._experiment.report import Report, optional_module, report
from cimba._log import tables, vidigi
from cimba._log.format import Action, Clock, LogContents, NameTable
from cimba._log.lanes import lane_counts, lanes
from cimba._log.packed import unpacked
from cimba._log.perfetto import write_trace

MOST_LANES = 300


class Journey(Report):
    """The table that `Log.journey` gives. It prints without the columns that say nothing."""

    def _cells(self) -> dict[str, list[str]]:
        cells = super()._cells()
        if "amount" in cells:
            cells["amount"] = ["" if x in ("nan", "1") else x for x in cells["amount"]]
        if "date" in cells:  # which says it better
            del cells["start"], cells["end"]
        return {name: column for name, column in cells.items() if {*column} - {"", "..."}}

    def _leading(self) -> list[str]:
        return list(self._cells())[:1]


class Log(LogContents):
    """All that happened in one run, from its start to its end, with the warm-up.

    `exp.log()` gives one, as do `context.log()` in `cimba.flow` and `cimba.simpy.recording()`.
    """

    @classmethod
    def unpacked(cls, packed: Mapping[str, Any], clock: Clock) -> Self:
        return cls(**vars(unpacked(packed, clock)))

    def __repr__(self) -> str:
        return (
            f"<Log of {len(self.processes) - 1:,} processes and {len(self.entities) - 1:,} "
            f"entities, from time {self.clock.start:g} to {self.clock.end:g}>"
        )

    def table(self) -> NDArray[np.void]:
        """A row for each thing that happened, as a structured array that `pandas.DataFrame` reads.

        The columns are `time`, `process`, `process_id`, `entity`, `action`, `amount`, `priority`,
        `unit` and `item`; and `date`, if the run has a start date.
        """
        columns = tables.event_columns(self)
        return np.asarray(report(columns, len(columns["time"])))

    def journey(self, who: str | int) -> Journey:
        """A table of where one process waited, what it held, and what it put and got.

        `who` is the name that it was given, such as "van 7"; or "patient 17", for the 17th process
        of the function `patient`; or its `process_id`. The name of an item gives the stores that it
        waited in and the processes that took it. Raises KeyError unless just one has that name.
        """
        if not isinstance(who, str):
            number = operator.index(who)
            if not 0 < number < len(self.processes):
                raise KeyError(f"a process_id is from 1 to {len(self.processes) - 1}, not {who}")
            columns, who = tables.process_journey(self, number), self.processes.name(number)
        elif numbers := self.processes.find(who):
            if len(numbers) > 1:
                raise KeyError(
                    f"{len(numbers)} processes are named {who!r}; give an id, as {numbers[0]}"
                )
            columns = tables.process_journey(self, numbers[0])
        elif len(numbers := self.items.find(who)) == 1:
            columns = tables.item_journey(self, numbers[0])
        elif numbers:
            raise KeyError(f"{len(numbers)} items are named {who!r}")
        else:
            known = ", ".join(map(repr, [*_examples(self.processes), *_examples(self.items)][:12]))
            raise KeyError(f"no process or item is named {who!r}; some names are {known}")
        journey = report(columns, len(columns["start"])).view(Journey)
        journey.caption = f"The journey of {who}."
        return journey

    def plot_gantt(
        self,
        entities: str | Sequence[str] | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        *,
        ax: Any = None,
    ) -> Any:
        """Draw a row for each unit, with its work, its breakdowns and its time off duty.

        A Status has a row too. `entities` chooses some by name, and the name of a collection stands
        for all in it. `start` and `end` are times or dates. Returns the matplotlib axes. Raises
        ValueError if there would be no rows, or more than 300.
        """
        chosen, counts = self._chosen(entities), lane_counts(self)
        if (total := sum(counts[number] for number in chosen)) == 0:
            raise ValueError("there is nothing to draw: no Status, and no units that have numbers")
        if total > MOST_LANES:
            raise ValueError(
                f"{total:,} rows are more than {MOST_LANES}; choose some with entities="
            )
        first = self.clock.start if start is None else self._time_of(start, "start")
        last = self.clock.end if end is None else self._time_of(end, "end")
        if not first < last:
            raise ValueError(f"the chart must end after it starts, but spans {first:g} to {last:g}")
        return plot_gantt(ax, self, lanes(self, chosen), first, last)

    def to_vidigi(self, customers: vidigi.CustomerChoice | None = None) -> tuple[Any, Any]:
        """The two DataFrames that vidigi's `animate_activity_log` takes: events, and positions.

        The `customers` are the "processes" or the "items" of stores; by default, the more numerous.

            events, positions = log.to_vidigi()
            animate_activity_log(events, positions, every_x_time_units=5)
        """
        if customers is None:
            items = np.unique(self.rows.item[self.rows.of(Action.PUT)])
            customers = "items" if len(items) > len(self.processes) else "processes"
        if customers not in ("processes", "items"):
            raise ValueError(f'customers must be "processes" or "items", not {customers!r}')
        pandas, events = optional_module("pandas", "pandas"), vidigi.vidigi_events(self, customers)
        frame = pandas.DataFrame(events, columns=vidigi.EVENT_COLUMNS)
        return frame.astype({"resource_id": float}), pandas.DataFrame(
            vidigi.vidigi_positions(events)
        )

    def to_perfetto(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON trace that Perfetto opens, with a track for each unit, line and level.

        Its clock starts at 0. If the run has no time unit, one unit of time is shown as a second.
        """
        with Path(path).open("w", encoding="utf-8") as file:
            write_trace(self, file)

    def _chosen(self, entities: str | Sequence[str] | None) -> list[int]:
        names = [each.name for each in self.entities]
        if entities is None:
            return list(range(len(names)))
        chosen = []
        for name in [entities] if isinstance(entities, str) else entities:
            members = tuple(f"{name}{mark}" for mark in "_[. ")
            found = [number for number, each in enumerate(names) if number and each == name]
            found = found or [n for n, each in enumerate(names) if each.startswith(members)]
            if not found:
                raise KeyError(f"there is no entity named {name!r}{suggestion(str(name), names)}")
            chosen += found
        return list(dict.fromkeys(chosen))

    def _time_of(self, moment: Any, name: str) -> float:
        if not isinstance(moment, MOMENTS):
            return finite_number(moment, name)
        dates = Dates(self.clock.time_unit or 1.0, self.clock.start_date)
        return dates.seconds_to(moment, name) / dates.unit


def _examples(names: NameTable) -> list[str]:
    firsts = np.sort(np.unique(names.kind, return_index=True)[1])
    return [names.name(number) for number in firsts.tolist() if number]
