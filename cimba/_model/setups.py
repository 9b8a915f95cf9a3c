"""Declaring an entity with a maximum, shifts, breakdowns, named units or a rule for its line."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from numbers import Real
from typing import Any, Literal, NamedTuple, NoReturn

from cimba._engine._arguments import finite_number
from cimba._engine._dated_tables import DatedTable
from cimba._engine._dates import Duration, is_temporal, not_a_number, seconds_of
from cimba._engine._errors import ModelError
from cimba._engine._holdings import Units
from cimba._engine._pools import Pool, Resource
from cimba._engine._priorities import checked_priority
from cimba._engine._rosters import Unit
from cimba._engine._timetables import steps_of
from cimba._entities import Condition, Queue
from cimba._model.classes import running_body

# A number, or the name of a parameter or constant.
Amount = float | str
ShiftTable = Mapping[Any, Any] | Iterable[tuple[Any, Amount]]
Draw = Callable[[], Duration] | Callable[[Any], Duration] | Callable[[Any, Any], Duration]
TimeSpec = Duration | str | Draw
# A function of one thing, or of `self` and that thing; or the name of one.
UnitFunction = Callable[[Any], Any] | Callable[[Any, Any], Any] | str


class Breakdown(NamedTuple):
    counts: str
    first: TimeSpec
    time_to_failure: TimeSpec
    repair: TimeSpec
    interrupts: bool
    crew: Any
    crew_priority: Any


class Pending(NamedTuple):
    """Shifts with holidays, where those or the timetable are given by name."""

    timetable: Any
    holidays: Any
    on_holidays: Any


class Setup(NamedTuple):
    capacity: Amount | None = None
    maximum: Amount | None = None
    is_continuous: bool = False
    timetable: str | tuple[tuple[float, Amount], ...] | DatedTable | Pending | None = None
    period: Duration | None = None
    shifts_preempt: bool = False
    shifts_hand_over: bool = False
    objects: Any = None
    each: Any = None
    clocks: tuple[Breakdown, ...] = ()
    dispatch_key: UnitFunction | None = None
    is_lifo: bool = False
    overtakes: bool = False

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a declaration has no {name!r}. {self.advice()}", name=None, obj=None)

    def advice(self) -> str:
        return (
            "What sim.units(), sim.shifts() and the like give becomes an entity only as the value "
            "of an annotated field: write `crew: sim.Pool` in the class, and assign it to that"
        )

    def misfit(self, cls: type) -> str | None:
        """What it asks for that the entity cannot do."""
        if cls is Unit and self.shifts_hand_over:
            return (
                "handover=True, but a named unit has no relief. List each crew's members as units "
                "with their own shifts, or declare the whole pool with shifts(..., handover=True)"
            )
        if cls is Unit:
            rest = self._replace(timetable=None, period=None, shifts_preempt=False, clocks=())
            return None if rest == Setup() else "more than the shifts and breakdowns of one unit"
        is_held = issubclass(cls, Units)
        if not is_held and (self.clocks or self.shifts_preempt):
            return "breakdowns or preemption, which need a Resource or a Pool"
        if not is_held and (self.shifts_hand_over or self.dispatch_key is not None):
            return "a handover or dispatching, which need a Resource or a Pool"
        if self.overtakes and not (is_held or cls is Queue):
            return "overtaking, which needs a Pool or a Queue"
        if self.objects is not None and cls is not Pool:
            return "units, which need a Pool"
        if self.is_continuous and cls is not Queue:
            return "continuous amounts, which need a Queue"
        if not hasattr(cls, "line") and not hasattr(cls, "put_line"):
            return "what only a Resource, Pool, Queue, Store or Condition can"
        if (cls is Condition and self.timetable) or (
            cls in (Resource, Condition) and (self.capacity, self.maximum) != (None, None)
        ):
            return "a capacity"
        return None


def _based_on(base: Any) -> Setup:
    return base if isinstance(base, Setup) else Setup(capacity=base)


def joined(each: Any) -> Any:
    """One declaration for a list of one unit's shifts and breakdowns. Anything else is left."""
    if type(each) not in (list, tuple) or not all(type(x) is Setup for x in each):
        return each
    others = [x for x in each if x._replace(clocks=()) != Setup()]
    if len(others) > 1:
        raise TypeError("each= takes one shifts(...) at most, with any number of breakdowns(...)")
    clocks = tuple(clock for x in each for clock in x.clocks)
    return (others[0] if others else Setup())._replace(clocks=clocks)


def capacity(size: int | str, *, maximum: int | str | None = None) -> Any:
    """Declare the capacity of a Pool, Queue or Store, as in `beds: sim.Pool = sim.capacity("n")`.

    `size` is a whole number, or the name of a parameter or constant. A bare `= 2` means the same as
    `= sim.capacity(2)`, but type checkers accept only the second. `maximum` is the most that
    `set_capacity` may give it. A request for more than the present capacity then waits, unless it
    is above the maximum, where it would otherwise raise ValueError.
    """
    return size if maximum is None else Setup(size, maximum)


def continuous(size: Amount) -> Any:
    """Declare a Queue that holds fractions, with the capacity `size`, which need not be whole.

    `size` may be the name of a parameter or constant. Amounts are rounded to nine decimals, and may
    be as large as 9e9.
    """
    return Setup(size, is_continuous=True)


def lifo(base: Any = None) -> Any:
    """Declare an entity whose lines serve the latest to arrive first, among equal priorities.

    `base` is its capacity, or another declaration such as `shifts(...)`.
    """
    return _based_on(base)._replace(is_lifo=True)


def dispatch(base: Any = None, key: UnitFunction | None = None) -> Any:
    """Declare a Resource or Pool whose line serves the request with the least `key(item)`.

    `base` is its capacity, or another declaration. Each request gives its `item=`. Priorities go
    first, and keys are worked out afresh whenever somebody is to be served. `key` may take `self`
    before the item, or be the name of a parameter, so that you can sweep rules. Raises TypeError
    without a `key`.
    """
    if not isinstance(key, str) and not callable(key):
        raise TypeError(f"dispatch() needs key= a function of an item, or its name, not {key!r}")
    return _based_on(base)._replace(dispatch_key=key)


def overtaking(base: Any = None) -> Any:
    """Declare a Pool or Queue in which a request that fits passes any that do not.

    `base` is its capacity, or another declaration. A large request may wait for ever. In a Queue,
    the calls that can be passed are those with `whole=True`.
    """
    return _based_on(base)._replace(overtakes=True)


def units(objects: Iterable[Any] | int | str, *, each: Any = None) -> Any:
    """A Pool with a unit for each of `objects`, or with so many numbered ones.

    `objects` may be the name of a parameter or constant. `each` gives every unit `shifts(...)` of
    0 and 1, or `breakdowns(...)`, of its own, or a list of both. It may be a function that gives
    them, or None, for one of the objects, and may take `self` before that.

    Requests choose among the units with `where=` and `key=`, and `pool.unit()` tells a process
    which one it got. Raises TypeError for a set, since that has no fixed order.

    ```python
    class Ward(sim.Model):
        nurses: sim.Pool = sim.units(["junior", "senior"])

        @sim.process
        def patient(self):
            yield self.nurses.acquire(where=lambda nurse: nurse == "senior")
            assert self.nurses.unit() == "senior"


    assert Ward().experiment(duration=None).run() == 0
    ```
    """
    each = joined(each)
    if isinstance(objects, Set):
        raise TypeError("give the units in a list, whose order is always the same")
    if not (each is None or type(each) is Setup or callable(each)):
        raise TypeError(f"each= takes shifts(...), breakdowns(...) or a function, not {each!r}")
    if not isinstance(objects, Iterable | Real):
        raise TypeError(f"units() needs a list of objects, a number or a name, not {objects!r}")
    is_listed = isinstance(objects, Iterable) and not isinstance(objects, str)
    return Setup(objects=tuple(objects) if is_listed else objects, each=each)


def shifts(
    timetable: ShiftTable | str,
    *,
    period: Duration | None = None,
    preempt: bool = False,
    maximum: int | str | None = None,
    handover: bool = False,
    holidays: Iterable[Any] | str | None = None,
    on_holidays: float | str | Mapping[Any, Amount] | None = None,
) -> Any:
    """Declare an entity whose capacity follows a timetable of `{time: capacity}`.

    The timetable may also be a list of pairs. A capacity, or the whole timetable, may be the name
    of a parameter or constant. With a `period` it repeats. Without one, the capacity is 0 before
    the first entry, and keeps the last entry's value for good.

    - When the capacity falls, holders finish their jobs, unless `preempt=True` evicts them.
    - With `handover=True` each entry brings a fresh crew, which starts on time while those who go
      off finish on overtime; or, with `preempt=True`, leave their jobs to it.
    - `maximum` is as in `capacity()`.
    - Times may be dates or timedeltas, or clock times such as "08:00" and "Mon-Fri 9am", which
      repeat daily or weekly. The dates in `holidays` follow `on_holidays` from midnight to
      midnight: a day of the week, by default "Sun"; or one capacity; or a table of times of day.

    Raises ValueError if the times do not rise, or lie outside the period.

    ```python
    class Desk(sim.Model):
        clerks: sim.Pool = sim.shifts({0: 0, 8: 2, 17: 0}, period=24)

        @sim.process
        def early_bird(self):
            yield self.clerks.acquire()
            assert sim.now() == 8


    assert Desk().experiment(duration=24).run() == 0
    ```
    """
    steps: Any = timetable
    if not isinstance(timetable, str) and not isinstance(holidays, str):
        steps = steps_of(timetable, period, holidays, on_holidays)[0]
    elif holidays is not None or on_holidays is not None:
        steps = Pending(_lasting(timetable), _lasting(holidays), on_holidays)
    return Setup(None, maximum, False, steps, period, preempt, handover)


def _lasting(given: Any) -> Any:
    """Each trial reads it again."""
    return tuple(given) if isinstance(given, Iterator) else given


def breakdowns(
    base: Any = None,
    *,
    time_to_failure: TimeSpec,
    repair: TimeSpec,
    work: Literal["interrupt", "finish"] = "interrupt",
    clock: Literal["calendar", "busy", "uses"] = "calendar",
    first: TimeSpec | None = None,
    crew: Any = None,
    crew_priority: Any = 0,
) -> Any:
    """Declare a Resource or Pool that fails and is repaired by itself. A Pool fails as a whole.

    - `base` is its capacity, or another declaration. If that is `breakdowns(...)` too, the entity
      has both failure clocks.
    - `time_to_failure` and `repair` are each a number, a timedelta, the name of a parameter or
      constant, or a function that draws one. The function takes nothing, or `self` (the model or
      component that declares the entity), or `self` and the model. `first` replaces
      `time_to_failure` before the first failure.
    - `clock` is what `time_to_failure` counts since the last repair: all time ("calendar"), the
      time for which the entity is held ("busy"), or the units that are released ("uses").
    - With `work="interrupt"` holders lose their units and get PREEMPTED. With "finish" they keep
      them, and the repair starts when the last has released.
    - A repair waits, at `crew_priority`, for one unit of `crew`. That is a Resource or Pool, its
      name, or such a function.

    Raises ValueError for an unknown option or a negative time, and ModelError for a time that is
    drawn once in the class body, where a function was meant.

    ```python
    class Press(sim.Model):
        press: sim.Resource = sim.breakdowns(first=2, time_to_failure=100, repair=10)

        @sim.process
        def job(self):
            yield self.press.work(5)
            assert sim.now() == 15  # 2 of work, 10 of repair, and the 3 that were left


    assert Press().experiment(duration=None).run() == 0
    ```
    """
    if work not in ("interrupt", "finish"):
        raise ValueError(f'work must be "interrupt" or "finish", not {work!r}')
    if clock not in ("calendar", "busy", "uses"):
        raise ValueError(f'clock must be "calendar", "busy" or "uses", not {clock!r}')
    if not (crew is None or isinstance(crew, str | Units) or callable(crew)):
        raise TypeError(f'crew must be a Resource, a Pool or a name such as "crew", not {crew!r}')
    first = time_to_failure if first is None else first
    spans = {"time_to_failure": time_to_failure, "repair": repair, "first": first}
    for name, span in spans.items():
        if is_temporal(span):
            if clock == "uses" and name != "repair":
                raise not_a_number(span, f'with clock="uses", {name}')
            if seconds_of(span, name) < 0:
                raise ValueError(f"{name} must be at least 0, not {span!r}")
        elif not isinstance(span, str) and not callable(span) and span != math.inf:
            finite_number(span, name, 0)
    body = running_body()
    is_fixed = any(isinstance(x, Real) or is_temporal(x) for x in spans.values())
    if body is not None and is_fixed and body.has_drawn():
        raise ModelError(
            "breakdowns() is given a number that is drawn once, as the class is defined, and "
            "would be the same for every failure in every trial. Give a function that draws, as "
            "in `time_to_failure=lambda: random.exponential(40)`"
        )
    priority = checked_priority(crew_priority)
    added = Breakdown(clock, first, time_to_failure, repair, work == "interrupt", crew, priority)
    return _based_on(base)._replace(clocks=(*_based_on(base).clocks, added))
