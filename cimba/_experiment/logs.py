"""The part of an Experiment that reads the event logs of its trials."""

from typing import TYPE_CHECKING

from cimba._experiment.results import Results

if TYPE_CHECKING:
    from cimba._experiment.event_log import Log


class Logs(Results):
    def log(self, trial: int = 0) -> "Log":
        """All that happened in one trial."""
        from cimba._experiment.event_log import Log
        from cimba._log.first_tables import record_of
        from cimba._log.format import Clock

        table, layout = self.event_log(trial), self._layout
        start, end = layout.start_time, float(table["time"].max(initial=layout.start_time))
        clock = Clock(start, start, end, end, layout.start_date, layout.time_unit)
        return Log(**vars(record_of(table, clock)))
