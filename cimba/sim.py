"""Everything that a model is written with. Random draws are in `cimba.random`."""

from cimba._core import Process
from cimba._entities import Condition, Queue
from cimba._errors import ModelError, SimulationError
from cimba._events import (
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
from cimba._experiment.batch import TrialFailure
from cimba._experiment.experiment import Experiment
from cimba._logging import (
    LOGGER_ERROR,
    LOGGER_FATAL,
    LOGGER_INFO,
    LOGGER_WARNING,
    log_text,
    log_user,
    log_user_f64,
    log_user_i64,
)
from cimba._model.callbacks import collect, event, function, predicate, process
from cimba._model.fields import (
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
    capacity,
    count,
)
from cimba._model.model import Model
from cimba._model.structs import Struct
from cimba._model.templates import Component
from cimba._model.traces import Trace, trace_rng
from cimba._pools import Pool, Resource
from cimba._processes import (
    CANCELLED,
    INTERRUPTED,
    PREEMPTED,
    STOPPED,
    SUCCESS,
    TIMEOUT,
    current,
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
from cimba._stats import Dataset, History
from cimba._stores import PQueue, QueueEntry, Store, f2i, i2f

__all__ = ['Process', 'Condition', 'Queue', 'ModelError', 'SimulationError', 'Event', 'EventHandle', 'clear_events', 'current_event', 'end_trial', 'event_count', 'schedule', 'schedule_at', 'timer_add', 'timer_cancel', 'timer_set', 'timers_clear', 'wait_event', 'TrialFailure', 'Experiment', 'LOGGER_ERROR', 'LOGGER_FATAL', 'LOGGER_INFO', 'LOGGER_WARNING', 'log_text', 'log_user', 'log_user_f64', 'log_user_i64', 'collect', 'event', 'function', 'predicate', 'process', 'Const', 'FloatState', 'Output', 'Param', 'PQueues', 'Predicate', 'Processes', 'Ref', 'Refs', 'Spawnable', 'State', 'capacity', 'count', 'Model', 'Struct', 'Component', 'Trace', 'trace_rng', 'Pool', 'Resource', 'CANCELLED', 'INTERRUPTED', 'PREEMPTED', 'STOPPED', 'SUCCESS', 'TIMEOUT', 'current', 'despawn', 'hold', 'interrupt', 'now', 'priority', 'resume', 'set_priority', 'spawn', 'status', 'stop', 'suspend', 'wait_process', 'Dataset', 'History', 'PQueue', 'QueueEntry', 'Store', 'f2i', 'i2f']
