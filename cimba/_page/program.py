"""The page of a program that has left only logs, as a SimPy program does."""

from collections.abc import Iterable
from dataclasses import dataclass

from cimba._log import spells
from cimba._log.format import LogContents
from cimba._page import entities, usage
from cimba._page.content import Block, Facts, Fold, Listing, Page, Text
from cimba._page.floor import Floor
from cimba._page.items import ItemTraffic
from cimba._page.replay import Choices, add_replay
from cimba._page.wording import ClockFace, counted, percent

MOST_RUNS = 20  # with a table of their own
MOST_ROWS_OF_OTHERS = 1_000_000  # in the log of each of those


@dataclass
class ProgramFacts:
    title: str
    command: str
    system: str
    failure: str  # its exception, if any
    runs: int  # how many simulations it ran


def program_page(
    program: ProgramFacts, number: int, log: LogContents, others: Iterable[tuple[int, LogContents]]
) -> Page:
    """It is about the run of that `number`, from 1. The `others` come with their numbers."""
    clock, floor, runs = usage.clock_of(log), Floor(log), program.runs
    subject = f"run {number:,} of {runs:,}" if runs > 1 else "the run"
    span = clock.span((log.clock.run_end or log.clock.end) - log.clock.start)
    lead = f"The program ran one simulation, for {span}."
    if runs > 1:
        lead = f"The program ran {runs:,} simulations. This page is about {subject}, of {span}."
    period = _period(log, clock)
    page = Page(program.title, lead + f" Its figures are only of {period}." * bool(period))
    if program.failure:
        ending = " The figures go as far as that." * (runs == 1 and not period)
        page.warnings.append(f"The program stopped with {program.failure}.{ending}")
    if period:
        page.warnings.append(
            f"The run is too long to record whole, so its figures are of {period}. If the "
            "program changes later, or a line goes on growing, they do not show it."
        )
    own = _ranked(log, floor)
    if own:
        page.tiles = [
            each._replace(remark=each.remark + f", in {period}" * bool(period))
            for each in entities.tiles(own, clock, str)
        ]
        page.findings = [each for each in [_finding(own, clock, period)] if each]
    page.findings.append(
        "These figures are from one run, with any warm-up, so they have no margins for chance."
    )
    title = f"In {period}" * bool(period)
    tables: list[Block] = [entities.table(own, clock, str, title)] if own else []
    page.add("entities", "Resources and queues", tables and [*tables, entities.EXPLANATION])
    page.add("levels", "Over time", usage.over_time(floor, [each.name for each in own], str))
    page.add("others", "Other runs", _other_runs(others, runs, clock))
    text = Text("The program makes its own random numbers, so it repeats only if it sets a seed.")
    facts = Facts({"Software": program.system})
    page.add("repeat", "To repeat this run", [text, Listing(program.command), facts])
    add_replay(page, floor, subject, Choices())
    return page


def _period(log: LogContents, clock: ClockFace) -> str:
    """What a log covers, if it ended before its run did. Every figure from it has to say so."""
    if log.clock.run_end is None:
        return ""
    part, whole = log.clock.end - log.clock.start, log.clock.run_end - log.clock.start
    return f"the first {clock.span(part)} ({percent(part / whole).text} of the run)"


def _finding(ranked: list[entities.Usage], clock: ClockFace, period: str) -> str:
    text = entities.finding(ranked, clock, str)
    return f"In {period}, {text[0].lower()}{text[1:]}" if text and period else text


def _ranked(log: LogContents, floor: Floor) -> list[entities.Usage]:
    found = usage.usages(log, floor.customers.items, floor.customers.all_waits, floor.levels)
    return entities.ranked(entities.grouped(found, floor.groups()))


def _other_runs(
    logs: Iterable[tuple[int, LogContents]], runs: int, clock: ClockFace
) -> list[Block]:
    """They are not pooled, since nothing says that they had the same settings."""
    blocks: list[Block] = []
    for number, log in logs:
        found = usage.usages(log, ItemTraffic.of(log), spells.waits(log), spells.levels(log))
        if own := entities.ranked(found):
            period = _period(log, clock)
            title = f"Run {number}: {_finding(own, clock, period)}".rstrip(": ")
            table = entities.table(own, clock, str, f"In {period}" * bool(period), most_rows=50)
            blocks.append(Fold(title, [table]))
    text = "The runs may have had different settings, so each stands alone."
    text += f" These are from the first {counted(MOST_RUNS, 'run')}." * (runs > MOST_RUNS)
    return blocks and [Text(f"{text} The option --replay N replays another."), *blocks]
