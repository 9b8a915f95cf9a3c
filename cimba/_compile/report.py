"""Ranks a model's lines by their share of its time, each with what would help."""

import ast
import enum
import io
import linecache
import logging
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from itertools import groupby
from typing import Any, NamedTuple, Self

from cimba._compile.advice import advice_on
from cimba._compile.analysis import Analysis
from cimba._compile.culprits import Culprit, Spender
from cimba._compile.sampling import Profile, profile
from cimba._compile.unit import PythonLine
from cimba._engine._mistakes import _functions_around, parsed
from cimba._experiment.job import Job, outside_of
from cimba._model.simulation import Simulation, TrialSettings
from cimba._reader.names import own_nodes

LEAST_SHOWN, MOST_SHOWN = 0.02, 10  # a share, and a number of lines
WIDTH = 100


class Cause(enum.Enum):
    COMPILED = "code that compiles"
    ENGINE = "the engine"
    LIBRARY = "libraries"
    PYTHON = "code that stays in Python"


class Finding(NamedTuple):
    """One use of time on one line. `share` runs from 0 to 1, and is None if nothing was timed."""

    filename: str
    line: int
    reason: str
    share: float | None = None


class CompileReport(tuple[Finding, ...]):
    """What `model.compile_report()` found, with the costliest line first.

    `summary` says how much of the time compiling can touch, or why no trial was timed.
    `compilable` is that share, from 0 to 1, or None.
    """

    summary: str
    compilable: float | None

    def __new__(
        cls, findings: Iterable[Finding], summary: str = "", compilable: float | None = None
    ) -> Self:
        report = super().__new__(cls, findings)
        report.summary, report.compilable = summary, compilable
        return report

    def __repr__(self) -> str:
        shown = (each for each in self if each.share is None or each.share >= LEAST_SHOWN)
        lines = [_shown(list(same)) for _, same in groupby(shown, _place_of)]
        if self.compilable is None:
            heading = "These lines stay in Python:" if lines else "No line stays in Python."
            return "\n".join([self.summary, "", heading, *lines])
        return "\n".join([textwrap.fill(self.summary, WIDTH), "", *lines[:MOST_SHOWN]]).rstrip()


def _place_of(finding: Finding | PythonLine | Culprit) -> tuple[str, int]:
    return finding.filename, finding.line


def _shown(findings: list[Finding]) -> str:
    """They are all on one line."""
    filename, line = _place_of(findings[0])
    rows = [f'File "{filename}", line {line}: {linecache.getline(filename, line).strip()}']
    for each in findings:
        share = "" if each.share is None else f"{each.share:.0%}"
        rows += textwrap.wrap(f"{share:>6}  {each.reason}", WIDTH, subsequent_indent=" " * 8)
    return "\n".join(rows)


def report_on(model: Any, keywords: dict[str, Any]) -> CompileReport:
    with _unheard():
        try:
            experiment = model.experiment(**{"duration": None, "seed": 1} | keywords)
        except Exception as error:
            if keywords:
                raise
            analysis = Analysis(*Simulation(model, TrialSettings()).code_and_twins())
            return _without_shares(analysis, f"{error}")
        simulation, design = experiment._revive(), experiment._design
        outside = outside_of(simulation, design)
        analysis = Analysis(*simulation.code_and_twins(outside))
        job = Job(simulation, design, outside)
    found = profile(job)
    return _without_shares(analysis, found.trouble) if found.trouble else _ranked(analysis, found)


@contextmanager
def _unheard() -> Iterator[None]:
    """Planning an experiment runs the model's `__init__`."""
    level, nowhere = logging.root.manager.disable, io.StringIO()
    logging.disable()
    try:
        with redirect_stdout(nowhere), redirect_stderr(nowhere):
            yield
    finally:
        logging.disable(level)


def _without_shares(analysis: Analysis, trouble: str) -> CompileReport:
    lines = {*analysis.refusals.values(), *_python_lines(analysis)}
    findings = (Finding(*each) for each in sorted(lines))
    return CompileReport(findings, f"No time was measured, because {trouble}")


def _python_lines(analysis: Analysis) -> list[PythonLine]:
    return sorted(line for unit in analysis.units.values() for line in unit.python_lines)


def _ranked(analysis: Analysis, found: Profile) -> CompileReport:
    verdicts, total = _Verdicts(analysis), sum(found.seconds.values())
    by_cause: dict[Cause, float] = dict.fromkeys(Cause, 0.0)
    by_place: dict[tuple[str, int], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for culprit, seconds in found.seconds.items():
        cause, reason = verdicts.on(culprit)
        by_cause[cause] += seconds / total
        if culprit.line:
            by_place[_place_of(culprit)][reason] += seconds / total
    findings = (
        Finding(*place, reason, share)
        for place, shares in sorted(by_place.items(), key=lambda each: -sum(each[1].values()))
        for reason, share in sorted(shares.items(), key=lambda each: -each[1])
    )
    return CompileReport(findings, _summary(by_cause), by_cause[Cause.COMPILED])


def _summary(shares: dict[Cause, float]) -> str:
    others = [
        f"{cause.value} ({shares[cause]:.0%})"
        for cause in sorted(shares, key=lambda each: -shares[each])
        if cause is not Cause.COMPILED and shares[cause] >= 0.005
    ]
    listed = " and ".join(filter(None, (", ".join(others[:-1]), *others[-1:])))
    rest = f"; the rest goes to {listed}" if others else ""
    return f"Compiling can touch at most {shares[Cause.COMPILED]:.0%} of this model's time{rest}."


class _Verdicts:
    """Joins what took the time to what the compiler makes of it."""

    def __init__(self, analysis: Analysis):
        self._fragments = {_place_of(each): each.reason for each in _python_lines(analysis)}
        self._refused = {
            _Function.at(each.filename, each.line): each.reason
            for each in analysis.refusals.values()
        }
        self._compiled = {
            _Function.at(unit.code.co_filename, unit.code.co_firstlineno)
            for unit in analysis.units.values()
        }

    def on(self, culprit: Culprit) -> tuple[Cause, str]:
        callee, function = culprit.callee, _Function.at(culprit.filename, culprit.line)
        if culprit.spender is Spender.ENGINE and callee:
            name = "this call" if callee.name.startswith(("_", "<")) else f"{callee.name}()"
            return Cause.ENGINE, f"The engine's work in {name}; fewer calls help"
        if culprit.spender is Spender.ENGINE:
            return Cause.ENGINE, "The engine's work to get to this line; fewer events help"
        if callee:
            return Cause.LIBRARY, advice_on(callee)
        if function in self._compiled and _place_of(culprit) not in self._fragments:
            return Cause.COMPILED, "Compiling helps"
        why = self._fragments.get(_place_of(culprit)) or self._refused.get(function)
        return Cause.PYTHON, f"It stays in Python: {why or _why_not_reached(culprit)}"


def _why_not_reached(culprit: Culprit) -> str:
    """Of a function that the compiler has neither translated nor refused."""
    around = _functions_around(parsed(culprit.filename), culprit.line)
    if not around:
        return "no compiled code calls it"
    function, name = around[0], f"{around[0].name}()"
    decorators = {ast.unparse(each).rpartition(".")[2] for each in function.decorator_list}
    if "collect" in decorators:
        return f"{name} is a collector, and those are not compiled"
    if function.name.startswith("__") or decorators - {"staticmethod", "classmethod", "property"}:
        return (
            f"the compiler does not follow the call that Python or a decorator makes of {name}. "
            "Move the work to an ordinary function that a process calls"
        )
    nodes = own_nodes(ast.Module(function.body, []))
    if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes):
        return (
            f"{name} is a generator, and one compiles only as a process or under `yield from`. "
            "If a loop runs through it, have it return a list"
        )
    return f"no compiled code names {name}. It compiles once a function that calls it by name does"


class _Function(NamedTuple):
    """Its comprehensions and lambdas count as part of it."""

    filename: str
    line: int  # of its `def`; 0 if there is none, or no source

    @classmethod
    def at(cls, filename: str, line: int) -> Self:
        around = _functions_around(parsed(filename), line)
        return cls(filename, around[-1].lineno if around else 0)
