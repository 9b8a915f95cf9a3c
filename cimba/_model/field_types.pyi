"""The annotations that declare fields. Type checkers read the aliases in the stub instead."""

from collections.abc import Callable, Generator, Sequence
from typing import Annotated, Any, TypeAlias

from typing_extensions import TypeVar

from cimba._core import Process
from cimba._engine._stores import PQueue

_T = TypeVar("_T")
_Value = TypeVar("_Value", default=float)
_Result = TypeVar("_Result", default=None)

Param: TypeAlias = Annotated[_Value, "Param"]
"""Declares an input of the model, which the experiment may set or sweep.

Its value is a number, or anything else that can be pickled. `= value` gives it a default, and
without one the experiment must give it. A list or tuple given to `experiment()` is a sweep; for
a list of components, it is a value for each of them. To a type checker `Param` is a float, and
`Param[int]` or `Param[str]` is that type.

```python
class Oven(sim.Model):
    minutes: sim.Param = 10
    baked: sim.Counter

    @sim.process
    def bake(self):
        while True:
            yield sim.hold(self.minutes)
            self.baked.add()


exp = Oven().experiment(minutes=[10, 20], duration=65)
exp.run()
assert exp["baked"].tolist() == [6, 3]
```
"""
Output: TypeAlias = float
"""Declares a number that each trial reports. It is NaN until the model assigns it.

It is usually assigned in a `@sim.collect` method. `exp["name"]` has each trial's value, and
`exp.summary()` their mean and its interval.
"""
State: TypeAlias = int
"""Declares an integer variable of the model, whose final value is reported.

It starts at 0, or at its declared value. It takes no notice of the warm-up, so use a `Counter`
to count what happens in the window.
"""
FloatState: TypeAlias = float
"""Declares a float variable of the model, whose final value is reported.

It starts at 0.0, or at its declared value. It takes no notice of the warm-up, so use a `Level`
for a quantity whose mean over time you want.
"""
Const: TypeAlias = Annotated[_T, "Const"]
"""Declares a constant of this instance, as in `beds: sim.Const[int]`.

Give its value in the class or as a keyword of the constructor, as in `Ward(beds=4)`. Unlike a
`Param`, it cannot be set by the experiment.
"""
Ref: TypeAlias = Annotated[_T, "Ref"]
"""Declares a field that points at a component that is declared elsewhere in the model.

Write `after: sim.Ref[Station]`, and give the target as a keyword, as in
`Station(after=packing)`. In a trial it is that trial's own component.
"""
Refs: TypeAlias = Sequence[_T]
"""Declares a field that points at several components that are declared elsewhere in the model.

Write `routes: sim.Refs[Station]`, and give a list of the targets as a keyword. In a trial it is
a sequence of that trial's own components.
"""
PQueues: TypeAlias = Sequence[PQueue]
"""Declares a sequence of priority queues, each of which is a `PQueue`.

`= sim.count(n)` or `= sim.count("name")` says how many there are. The default is one.
"""
Processes: TypeAlias = Sequence[Process]
"""Declares a sequence of the handles of a process's copies, for `interrupt()` and its like.

The process is the one that is marked `@sim.process(field="name")` with this field's name.
"""
Spawnable: TypeAlias = Callable[..., Any]
"""Declares a field for a process that `sim.spawn(self.name, self)` starts.

The process is the method of the same name that is marked `@sim.process(spawnable=True)`, or the
one that names this field with `field=`.
"""
Predicate: TypeAlias = Callable[[], bool]
"""Declares a field for a test that is given to `Condition.wait_for`.

The test is the `@sim.predicate` method of the same name, or the one that names this field with
`field=`.
"""
Body: TypeAlias = Generator[Any, Any, _Result]
"""The return annotation of a process, or of any function that yields, for type checkers.

Write `-> sim.Body`, or `-> sim.Body[bool]` if it returns a bool to a caller's `yield from`. It
has no effect on a trial.
"""
