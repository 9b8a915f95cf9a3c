"""Shares out a sample's time among the instructions that ran before it.

Python handles a signal only after some calls, at the end of a loop, and where a function starts or
goes on. So a sample stands for the whole stretch since the last such point, which may have begun
many lines earlier or in a function that has returned. Short traces show what each stretch holds.
"""

import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import median
from time import perf_counter_ns
from types import FrameType
from typing import Any, NamedTuple

from cimba._compile.culprits import Culprit, Culprits, Operation, Spender

# In units of the time that tracing adds to each instruction, so that they suit any machine.
LEAST = 0.015  # what the simplest instruction takes
UNSPECIALIZED = 0.12  # what one may take longer only because it is traced
QUICK_CALL, QUICK_OPERATOR = 0.25, 1.0  # what compiling may save of one that has an `if_slow`


class _Sighting(NamedTuple):
    kind: str  # as `sys.settrace` has them
    step: Operation
    caller: Operation | None  # for a return
    since_last: int  # nanoseconds


class _Leg(NamedTuple):
    """What happens between two events."""

    step: Operation
    changes_frame: bool


class Stretches:
    def __init__(self, culprits: Culprits, own_globals: dict[str, Any]):
        self._culprits, self._own_globals = culprits, own_globals
        self._traces: list[list[_Sighting]] = []
        self._left_at = 0

    def trace_from(self, innermost: FrameType) -> None:
        """It goes on until `sys.settrace(None)`."""
        self._traces.append([])
        for frame, _ in traceback.walk_stack(innermost):
            frame.f_trace, frame.f_trace_opcodes, frame.f_trace_lines = self._note, True, False
        sys.settrace(self._note)

    def _note(self, frame: FrameType, kind: str, _: Any) -> Any:
        elapsed = perf_counter_ns() - self._left_at
        if frame.f_globals is self._own_globals:
            return None
        if kind == "call":
            frame.f_trace, frame.f_trace_opcodes, frame.f_trace_lines = self._note, True, False
        step_of = self._culprits.step_of
        caller = step_of(frame.f_back) if kind == "return" and frame.f_back else None
        self._traces[-1].append(_Sighting(kind, step_of(frame), caller, elapsed))
        self._left_at = perf_counter_ns()
        return None if kind != "call" else frame.f_trace

    def shared_out(self, samples: Mapping[Operation, float]) -> dict[Culprit, float]:
        times: dict[_Leg, list[int]] = defaultdict(list)
        stretches: dict[Operation, Counter[_Leg]] = defaultdict(Counter)
        for trace in self._traces:
            legs = []
            for last, event in pairwise(trace):
                legs.append(leg := _leg_between(last, event))
                times[leg].append(event.since_last)
                end = event.step if event.kind == "call" else last.caller or last.step
                is_just_begun = last.kind == "call" != event.kind
                if (end in samples or end.takes_signals) and not is_just_begun:
                    stretches[end].update(legs)
                    legs = []
        typical = {leg: median(each) for leg, each in times.items()}
        # At least a fifth of all instructions take next to no time of their own.
        ranked = sorted(typical[leg] for leg in times for _ in times[leg]) or [1]
        unit = max(ranked[len(ranked) // 5], 1)
        seconds: dict[Culprit, float] = defaultdict(float)
        for end, spent in samples.items():
            parts = [
                (culprit, count * weight)
                for leg, count in stretches[end].items()
                for culprit, weight in _weights(leg, typical[leg] / unit - 1, end)
            ] or [(end.if_slow or end.culprit, 1.0)]
            total = sum(weight for _, weight in parts)
            for culprit, weight in parts:
                seconds[culprit] += spent * weight / total
        return dict(seconds)


def _leg_between(last: _Sighting, event: _Sighting) -> _Leg:
    outer = last.caller or last.step
    inner = event.step if event.kind == "call" else last.step if last.caller else None
    # The cost of a call goes with a library's function, or with what a built-in runs through.
    is_out = inner and outer.culprit.spender is Spender.MODEL is not inner.culprit.spender
    step = inner if inner and (is_out or (outer.is_call and outer.if_slow)) else outer
    return _Leg(step, not event.kind == last.kind == "opcode")


def _weights(leg: _Leg, time: float, end: Operation) -> Iterator[tuple[Culprit, float]]:
    culprit, time = leg.step.culprit, max(time - UNSPECIALIZED, LEAST)
    quick = QUICK_CALL if leg.step.is_call else QUICK_OPERATOR
    if leg.step.if_slow and time > quick and not leg.changes_frame:
        yield leg.step.if_slow, time - quick
        time = quick
    # The engine's work between two processes counts for the line that it leads to.
    yield culprit if culprit.line else end.culprit._replace(spender=Spender.ENGINE), time
