"""Everything that a model is written with. Random draws are in `cimba.random`.

Subclass `Model`, declare its fields as annotations, and write its processes as generators. Then
`model.experiment(...)` plans the trials, and `run()` runs them.

A call that may wait is written after `yield`. The value of the `yield` is what the call *gives*,
which is one of these *signals* unless its description says otherwise. Any other integer is free to
be a signal of your own.

- `SUCCESS` (0) means that the call did what you asked.
- `PREEMPTED` (-1) means that the process lost a Resource or its units of a Pool.
- `INTERRUPTED` (-2) means that `interrupt()` was called with no other signal.
- `STOPPED` (-3) means that the process that it waited for was stopped meanwhile.
- `CANCELLED` (-4) means that the event that it waited for was cancelled, or was not pending.
- `TIMEOUT` (-5) means that the `timeout` ran out, or that a timer with no other signal fired.

These rules hold for all the calls that are made inside a trial.

- A `timeout` is the longest time to wait, and 0 tries without waiting. Read the signal of a call
  that has one, or write `_ = yield ...`, since a timeout that is ignored fails the trial.
- A `priority` is a number or a tuple of numbers. The highest goes first, and among equals the
  earliest.
- A length of time is a number, or a timedelta if the experiment has a `time_unit`.
- Statistics cover the *window*, which is the `duration` that follows the `warmup`. A statistic of
  no data is NaN.
- An argument of the wrong type raises TypeError, and one out of range, such as a negative delay,
  raises ValueError. Breaking a rule of the simulation, such as calling `now()` outside a trial,
  raises `SimulationError`. An exception fails only the trial that raised it.

These flags are for `log_user`. Lower bits are yours to use.

- `LOGGER_FATAL` is bit 31. Its lines are marked "Fatal" and show the trial's seed.
- `LOGGER_ERROR` is bit 30. Its lines are marked "Error" and show the trial's seed.
- `LOGGER_WARNING` is bit 29. Its lines are marked "Warning" and show the trial's seed.
- `LOGGER_INFO` is bit 28. Its lines are not marked.
"""

from cimba._core import Decision, Process
from cimba._engine._any_store import take_any
from cimba._engine._errors import DeadlockError, ModelError, SimulationError
from cimba._engine._events import (
    Event,
    EventHandle,
    clear_events,
    current_event,
    end_trial,
    event_count,
    schedule,
    schedule_at,
    timer_add,
    timer_cancel,
    timer_set,
    timers_clear,
    wait_event,
)
from cimba._engine._joint import acquire_all, acquire_any
from cimba._engine._levels import Level
from cimba._engine._logging import (
    LOGGER_ERROR,
    LOGGER_FATAL,
    LOGGER_INFO,
    LOGGER_WARNING,
    log_text,
    log_user,
    log_user_f64,
    log_user_i64,
)
from cimba._engine._pools import Pool, Resource
from cimba._engine._processes import (
    CANCELLED,
    INTERRUPTED,
    PREEMPTED,
    STOPPED,
    SUCCESS,
    TIMEOUT,
    current,
    decide,
    despawn,
    hold,
    interrupt,
    now,
    priority,
    resume,
    set_priority,
    spawn,
    status,
    stop,
    suspend,
    wait_process,
)
from cimba._engine._rosters import Unit
from cimba._engine._stats import Counter, Dataset, History, Waits
from cimba._engine._status import Status
from cimba._engine._stores import PQueue, QueueEntry, Store, f2i, i2f
from cimba._engine._tables import Row, Table
from cimba._engine._timetables import RateProfile
from cimba._entities import Condition, Queue, WaitingLine
from cimba._experiment.attachments import Stall
from cimba._experiment.batch import TrialFailure
from cimba._experiment.experiment import Experiment
from cimba._experiment.live import LiveTrial
from cimba._model.callbacks import collect, event, function, predicate, process
from cimba._model.dating import date
from cimba._model.field_types import (
    Body,
    Const,
    FloatState,
    Output,
    Param,
    PQueues,
    Predicate,
    Processes,
    Ref,
    Refs,
    Spawnable,
    State,
)
from cimba._model.fields import count
from cimba._model.graph import ProcessDAG, ProcessDAGBlock, ProcessDAGEdge, ProcessDAGNode
from cimba._model.model import Model
from cimba._model.setups import (
    breakdowns,
    capacity,
    continuous,
    dispatch,
    lifo,
    overtaking,
    shifts,
    units,
)
from cimba._model.structs import Struct
from cimba._model.templates import Component
from cimba._model.traces import Trace, trace_rng

__all__ = [
    "CANCELLED",
    "INTERRUPTED",
    "LOGGER_ERROR",
    "LOGGER_FATAL",
    "LOGGER_INFO",
    "LOGGER_WARNING",
    "PREEMPTED",
    "STOPPED",
    "SUCCESS",
    "TIMEOUT",
    "Body",
    "Component",
    "Condition",
    "Const",
    "Counter",
    "Dataset",
    "DeadlockError",
    "Decision",
    "Event",
    "EventHandle",
    "Experiment",
    "FloatState",
    "History",
    "Level",
    "LiveTrial",
    "Model",
    "ModelError",
    "Output",
    "PQueue",
    "PQueues",
    "Param",
    "Pool",
    "Predicate",
    "Process",
    "ProcessDAG",
    "ProcessDAGBlock",
    "ProcessDAGEdge",
    "ProcessDAGNode",
    "Processes",
    "Queue",
    "QueueEntry",
    "RateProfile",
    "Ref",
    "Refs",
    "Resource",
    "Row",
    "SimulationError",
    "Spawnable",
    "Stall",
    "State",
    "Status",
    "Store",
    "Struct",
    "Table",
    "Trace",
    "TrialFailure",
    "Unit",
    "WaitingLine",
    "Waits",
    "acquire_all",
    "acquire_any",
    "breakdowns",
    "capacity",
    "clear_events",
    "collect",
    "continuous",
    "count",
    "current",
    "current_event",
    "date",
    "decide",
    "despawn",
    "dispatch",
    "end_trial",
    "event",
    "event_count",
    "f2i",
    "function",
    "hold",
    "i2f",
    "interrupt",
    "lifo",
    "log_text",
    "log_user",
    "log_user_f64",
    "log_user_i64",
    "now",
    "overtaking",
    "predicate",
    "priority",
    "process",
    "resume",
    "schedule",
    "schedule_at",
    "set_priority",
    "shifts",
    "spawn",
    "status",
    "stop",
    "suspend",
    "take_any",
    "timer_add",
    "timer_cancel",
    "timer_set",
    "timers_clear",
    "trace_rng",
    "units",
    "wait_event",
    "wait_process",
]
