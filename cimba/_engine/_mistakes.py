"""Finds the user's line behind a misuse of `yield` or of a signal, and words the error."""

import ast
import dis
import inspect
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from types import CodeType, GeneratorType
from typing import Any, TypeVar

from cimba._engine._errors import PACKAGE, SimulationError, suggestion

# Uses of a call's result that can never run the generator that it made.
_AS_VALUE = (
    *(ast.Expr, ast.If, ast.While, ast.Assert),
    *(ast.Compare, ast.BinOp, ast.UnaryOp, ast.FormattedValue),
)
SourceLine = tuple[str, int]  # a file and a line
F = TypeVar("F", bound=Callable[..., Any])
_RUNNERS: set[CodeType] = set()


def runs_models(function: F) -> F:
    """Marks a function whose callers are no part of a model, so are never blamed for a mistake."""
    _RUNNERS.add(function.__code__)
    return function


def forgotten_yield(
    verb: str, body: Any, site: tuple[CodeType, int] | None, cause: BaseException | None = None
) -> SimulationError:
    """`site` is the call's code, and its offset, minus its line, or 0 for somewhere there."""
    # A compiled body has no Python frame, so the scheduler may have noted one of ours.
    code, offset = site or (None, 0)
    if code and offset and not code.co_filename.startswith(PACKAGE):
        places = [(code.co_filename, -offset if offset < 0 else line_at(code, offset))]
    else:
        near = [(code.co_filename, code.co_firstlineno)] if code and not offset else []
        near += _places_near(body, cause)
        places = _search(near, lambda tree: _unyielded_calls(tree, verb)) or near[:1]
    around = [each for file, line in places for each in _functions_around(parsed(file), line)]
    if len(around) == len(places) == 1 and _is_called_by_python(around[0]):
        fix = (
            f"Nothing can wait in {around[0].name}(), with or without `yield`, since Python itself "
            "calls it. Move the wait to the process, or to an ordinary method that it calls"
        )
    else:
        fix = (
            "Write `yield` before the call, and call the function that holds it with `yield from`. "
            "(A process with no `yield` at all can wait only in ordinary functions and methods "
            "whose source is at hand: not in a lambda, a callback, a property, a special method "
            "such as __init__, a @contextmanager, or a generator that a loop runs through)"
        )
    return _error(places, f"{verb}() has to wait, but its result was not yielded. {fix}")


def _is_called_by_python(function: ast.FunctionDef) -> bool:
    """Whether it is a special method, a property or a context manager."""
    marks = {ast.unparse(each).rpartition(".")[2] for each in function.decorator_list}
    is_special = re.fullmatch(r"__(?!call__|iter__)\w+__", function.name) is not None
    return is_special or bool(marks & {"property", "cached_property", "setter", "contextmanager"})


def wrong_yield(body: Any, value: object) -> SimulationError:
    if isinstance(value, GeneratorType):
        value.close()
        fix = f"Write `yield from {value.__name__}(...)` to run a helper"
    elif type(value).__name__ == "Process":
        fix = "Write `yield sim.wait_process(process)` to wait for it, or drop the `yield`"
    elif type(value).__name__ == "EventHandle":
        fix = "Write `yield handle.wait_event()` to wait for it, or drop the `yield`"
    elif value is None:
        fix = "Calls that never wait, such as release(), take no `yield`"
    else:
        fix = "Yield a call that may wait, such as `yield sim.hold(delay)`"
    return _error([position(body)], f"a process yielded {value!r}, which no verb gave. {fix}")


def check_unstarted(body: Any) -> None:
    if not isinstance(body, GeneratorType) or not (body.gi_suspended or body.gi_frame is None):
        return
    raise _error(
        [position(body)],
        f"the generator {body.__name__} was spawned after it had started. "
        "Call the function anew for each spawn()",
    )


def zero_time_loop(culprit: Any, body: Any, time: float, limit: int) -> SimulationError:
    who = "a callback" if culprit is None else f"{type(culprit).__name__.lower()} {culprit.name}"
    return _error(
        [] if body is None else [position(body)],
        f"the clock is stuck at {time:g}, and {who} is in a loop that takes no time. If so much "
        f"is meant to happen at one instant, raise experiment(instant_limit=) above {limit:_}",
    )


def rounded_delay(
    delay: float, time: float, step: float, place: SourceLine | None
) -> SimulationError:
    """`place` is where the delay was asked for, if no traceback will show it."""
    return _error(
        [] if place is None else [place],
        f"the clock's rounding spoils a delay of {delay:g}: at time {time:g} the clock moves in "
        f"steps of {step:.2g}. Count time from nearer 0, with a smaller start_time, or write 0 "
        "for a delay that does not matter",
    )


_ON_PURPOSE = "If the signal does not matter, assign it, as in `_ = yield ...`"


def unread_timeout(place: SourceLine) -> SimulationError:
    return _error(
        [place],
        "a call timed out, but its signal was discarded, so the model went on as if the call had "
        f"succeeded. Compare the signal with sim.SUCCESS, that of work() too. {_ON_PURPOSE}",
    )


def unread_signal(
    process: str, entity: str, place: SourceLine, signal: int, is_loss: bool
) -> SimulationError:
    what = f"lost its units of {entity}" if is_loss else f"did not get {entity}"
    name = {-1: "PREEMPTED", -2: "INTERRUPTED", -5: "TIMEOUT"}.get(signal, signal)
    return _error(
        [place],
        f"process {process} {what}, but discarded the signal ({name}) and went on as if it had "
        "been served. Compare the signal with sim.SUCCESS, ask held(), or use work(duration), "
        f"which resumes a job that is preempted. {_ON_PURPOSE}",
    )


def block_without_acquire(entity: str, place: SourceLine) -> SimulationError:
    return _error(
        [place],
        f"a process waited in a `with` block that never acquires {entity}. The block only "
        "releases what is acquired inside it: call acquire() there, or use work(duration), which "
        "acquires, holds and releases",
    )


def changed_verdict(entity: str, body: Any, is_pool: bool = False) -> SimulationError:
    thing, owner = ("a free unit", "pool") if is_pool else ("an item", "store")
    return _error(
        [position(body)],
        f"the `where` function now accepts {thing} of {entity} that it had refused, so the process "
        f"has waited too long. It is asked about each once: call the {owner}'s recheck() "
        "whenever its answers may have changed",
    )


def changed_batch(entity: str, body: Any) -> SimulationError:
    return _error(
        [position(body)],
        f"items of {entity} that were too few now make a batch, so the process has waited too "
        "long. A group's size is asked when one of its items arrives: call the store's recheck() "
        "whenever the answers of `least` or `by` may have changed",
    )


def is_function(value: object) -> bool:
    """Whether a callable is surely no item, as a class or a model's own object may be."""
    package = str(type(value).__module__).partition(".")[0]
    is_library = package in ("operator", "functools", "numpy") and not isinstance(value, type)
    return is_library or isinstance(value, partial) or inspect.isroutine(value)


def returned_helper(body: Any, helper: Any) -> SimulationError:
    helper.close()
    return _unused_helper(helper, _misuses(helper, body) or [position(body)])


def discarded_helper(helper: Any, filename: str, line: int) -> SimulationError | None:
    """Judge a generator that a compiled statement has made and not used."""
    if helper.gi_frame is None or helper.gi_suspended or helper.gi_code.co_name == "<genexpr>":
        return None
    return _unused_helper(helper, [(filename, line)])


def dropped_helper(helper: Any, body: Any) -> SimulationError | None:
    """Judge a generator that is being freed unstarted: an error, unless that may be meant."""
    frame = sys._getframe(1)
    if helper.gi_code.co_name == "<genexpr>":
        return None
    if _discards_call(frame.f_code, frame.f_lasti):
        return _unused_helper(helper, [(frame.f_code.co_filename, frame.f_lineno)])
    places = _misuses(helper, body)
    return _unused_helper(helper, places) if places else None


def _misuses(helper: Any, body: Any) -> list[SourceLine]:
    codes = getattr(body, "gi_code", None), helper.gi_code
    return _misuses_near((*_places_near(body), position(helper)), *codes)


@lru_cache(maxsize=256)
def _misuses_near(
    near: tuple[SourceLine, ...], body: CodeType | None, helper: CodeType
) -> list[SourceLine]:
    """A model may drop a generator for every customer. `body` tells a reloaded file apart."""
    return _search(near, lambda tree: _misused_calls(tree, helper.co_name))


def explain(error: AttributeError | TypeError) -> None:
    """Add to one of Python's errors what we know of its likely cause."""
    if isinstance(error, AttributeError):
        _suggest_attribute(error)
    elif str(error).startswith("'int' object does not support the context manager protocol"):
        error.add_note(
            "A call such as acquire() gives a signal. To release at the end of a block, write "
            "`with pool:` and acquire inside it."
        )


def _suggest_attribute(error: AttributeError) -> None:
    """Add the nearest name to the error of a misspelt field."""
    found = re.fullmatch(r"'(\w+)' object has no attribute '(\w+)'.*", str(error))
    if found is None or error.__traceback__ is None:
        return
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    for owner in (error.obj, *frame.f_locals.values()):
        if type(owner).__name__ == found[1]:
            names = [name for name in dir(owner) if not name.startswith("_")]
            error.args = (f"{error}{suggestion(found[2], names)}",)
            error.name = None  # or Python may suggest it again
            return


def _unused_helper(helper: Any, places: list[SourceLine]) -> SimulationError:
    name = helper.__name__
    return _error(
        places,
        f"{name}() is a generator, so calling it runs nothing. Write `yield from {name}(...)` "
        f"to run it here, or `sim.spawn({name}(...))` to run it as a process",
    )


def _error(places: list[SourceLine], message: str) -> SimulationError:
    doubt = " It is at one of these lines:" if len(places) > 1 else ""
    return SimulationError("\n".join([f"{message}.{doubt}", *(cite(*each) for each in places[:8])]))


def cite(filename: str, line: int) -> str:
    """Show a line as a traceback does."""
    text = linecache.getline(filename, line).strip()
    return f'  File "{filename}", line {line}' + (f"\n    {text}" if text else "")


def line_at(code: CodeType, offset: int) -> int:
    lines = (line for start, end, line in code.co_lines() if start <= offset < end)
    return next(lines, None) or code.co_firstlineno


def position(body: Any) -> SourceLine:
    """Where a generator is paused, in its innermost helper; else where it is defined."""
    if compiled := getattr(body, "paused_at", None):
        return compiled if isinstance(compiled, tuple) else position(compiled)
    while hasattr(getattr(body, "gi_yieldfrom", None), "gi_code"):
        body = body.gi_yieldfrom
    if getattr(body, "gi_frame", None) is not None:
        return body.gi_code.co_filename, body.gi_frame.f_lineno
    code = getattr(body, "gi_code", None)
    return ("<unknown>", 0) if code is None else (code.co_filename, code.co_firstlineno)


def running_at(body: Any) -> SourceLine:
    """The line that a body has reached. Of a compiled one, only the function is known."""
    if hasattr(body, "paused_at"):
        return body.gi_code.co_filename, body.gi_code.co_firstlineno
    return position(body)


def _places_near(body: Any, cause: BaseException | None = None) -> list[SourceLine]:
    """The user's lines that are running or have just raised, innermost first; then the body's."""
    raised = reversed(list(traceback.walk_tb(None if cause is None else cause.__traceback__)))
    places = []
    for frame, line in (*raised, *traceback.walk_stack(sys._getframe())):
        if frame.f_code in _RUNNERS:
            break
        if not frame.f_globals.get("__name__", "").startswith("cimba."):
            places.append((frame.f_code.co_filename, line or frame.f_code.co_firstlineno))
    return [*places, position(body)]


def _search(
    near: Sequence[SourceLine], find: Callable[[ast.Module], list[int]]
) -> list[SourceLine]:
    """What `find` gives in the first function of `near` that has any; else in the first file."""
    for in_function in (True, False):
        for filename, line in near:
            tree = parsed(filename)
            spans = [range(first_line(f), f.end_lineno + 1) for f in _functions_around(tree, line)]
            found = {n for n in find(tree) if not in_function or any(n in span for span in spans)}
            if found:
                return [(filename, each) for each in sorted(found, key=lambda n: abs(n - line))]
    return []


def _unyielded_calls(tree: ast.Module, verb: str) -> list[int]:
    calls = ((parent, node) for parent, node in _children(tree) if _is_call_of(node, verb))
    return [call.lineno for parent, call in calls if not isinstance(parent, ast.Yield)]


def parsed(filename: str) -> ast.Module:
    return _parse("".join(linecache.getlines(filename)))


@lru_cache(maxsize=32)
def _parse(source: str) -> ast.Module:
    with suppress(SyntaxError):
        return ast.parse(source)
    return ast.Module([], [])


@lru_cache(maxsize=1024)
def _functions_around(tree: ast.AST, line: int) -> list[Any]:
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    around = [node for node in functions if first_line(node) <= line <= (node.end_lineno or 0)]
    return around[-1:]


def first_line(statement: ast.stmt) -> int:
    """With its decorators, as a function's code object gives it."""
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def _children(tree: ast.AST) -> Iterator[tuple[ast.AST, Any]]:
    return ((parent, node) for parent in ast.walk(tree) for node in ast.iter_child_nodes(parent))


def _is_call_of(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and name in (
        getattr(node.func, "attr", None),
        getattr(node.func, "id", None),
    )


@lru_cache(maxsize=256)
def _discards_call(code: CodeType, offset: int) -> bool:
    steps = [step for step in dis.get_instructions(code) if step.offset <= offset][-2:]
    names = [step.opname for step in steps]
    return len(names) == 2 and names[0].startswith("CALL") and names[1] == "POP_TOP"


@lru_cache(maxsize=256)
def _misused_calls(tree: ast.Module, name: str) -> list[int]:
    """The lines that call `name` and then treat the result as a plain value."""
    parents = {node: parent for parent, node in _children(tree)}

    def never_runs(node: ast.AST, function: ast.FunctionDef) -> bool:
        parent = parents[node]
        match parent:
            case ast.Assign(targets=[ast.Name(id=kept)]) | ast.AnnAssign(ast.Name(id=kept)):
                uses = [use for use in ast.walk(function) if _reads(use, kept)]
                return all(isinstance(parents[use], _AS_VALUE) for use in uses)
            case ast.Return():
                return any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(function))
            case ast.IfExp() | ast.BoolOp() | ast.ListComp() | ast.List() | ast.Tuple():
                return node is getattr(parent, "test", None) or never_runs(parent, function)
        return isinstance(parent, _AS_VALUE)

    calls = [node for node in parents if _is_call_of(node, name)]
    if any(hasattr(cls, name) for cls in (list, dict, set)):  # such a call may well be theirs
        calls = [call for call in calls if ast.unparse(call.func) in (name, f"self.{name}")]
    return [
        call.lineno
        for call in calls
        if any(never_runs(call, function) for function in _functions_around(tree, call.lineno))
    ]


def _reads(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
