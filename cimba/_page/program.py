"""The page of a program that has left only logs, as a SimPy program does."""

from collections.abc import Iterable
from dataclasses import dataclass

from cimba._log import spells
from cimba._log.format import Record
from cimba._page import entities, usage
from cimba._page.content import Block, Code, Facts, Fold, Page, Text
from cimba._page.floor import Floor
from cimba._page.items import Items
from cimba._page.replay import Choices, add_replay
from cimba._page.wording import ClockFace, counted

MOST_RUNS = 20  # with a table of their own
MOST_ROWS_OF_OTHERS = 1_000_000  # in the log of each of those


@dataclass
class Program:
    title: str
    command: str
    system: str
    failure: str  # its exception, if any
    runs: int  # how many simulations it ran


def program_page(
    program: Program, number: int, log: Record, others: Iterable[tuple[int, Record]]
) -> Page:
    """It is about the run of that `number`, from 1. The `others` come with their numbers."""
    clock, floor, runs = usage.clock_of(log), Floor(log), program.runs
    subject = f"run {number:,} of {runs:,}" if runs > 1 else "the run"
    span = clock.span((log.clock.run_end or log.clock.end) - log.clock.start)
    lead = f"The program ran one simulation, for {span}."
    if runs > 1:
        lead = f"The program ran {runs:,} simulations. This page is about {subject}, of {span}."
    page = Page(program.title, lead)
    if program.failure:
        ending = " The figures go as far as that." * (runs == 1)
        page.warnings.append(f"The program stopped with {program.failure}.{ending}")
    page.warnings += [text for text in [_shortfall(log, clock)] if text]
    own = _ranked(log, floor)
    if own:
        page.tiles = entities.tiles(own, clock, str)
        page.findings = [each for each in [entities.finding(own, clock, str)] if each]
    page.findings.append(
        "These figures are from one run, with any warm-up, so they have no margins for chance."
    )
    tables: list[Block] = [entities.table(own, clock, str), entities.EXPLANATION] if own else []
    page.add("entities", "Resources and queues", tables)
    page.add("levels", "Over time", usage.over_time(floor, [each.name for each in own], str))
    page.add("others", "Other runs", _other_runs(others, runs, clock))
    text = Text("The program makes its own random numbers, so it repeats only if it sets a seed.")
    facts = Facts({"Software": program.system})
    page.add("repeat", "To repeat this run", [text, Code(program.command), facts])
    add_replay(page, floor, subject, Choices())
    return page


def _shortfall(log: Record, clock: ClockFace) -> str:
    if log.clock.run_end is None:
        return ""
    span = clock.span(log.clock.end - log.clock.start)
    return f"The run is too long to record whole, so its figures are of the first {span}."


def _ranked(log: Record, floor: Floor) -> list[entities.Usage]:
    found = usage.usages(log, floor.customers.items, floor.customers.all_waits, floor.levels)
    return entities.ranked(entities.grouped(found, floor.groups()))


def _other_runs(logs: Iterable[tuple[int, Record]], runs: int, clock: ClockFace) -> list[Block]:
    """They are not pooled, since nothing says that they had the same settings."""
    blocks: list[Block] = []
    for number, log in logs:
        found = usage.usages(log, Items.of(log), spells.waits(log), spells.levels(log))
        if own := entities.ranked(found):
            title = f"Run {number}: {entities.finding(own, clock, str)}".rstrip(": ")
            notes = [Text(text) for text in [_shortfall(log, clock)] if text]
            blocks.append(Fold(title, [*notes, entities.table(own, clock, str, most_rows=50)]))
    text = "The runs may have had different settings, so each stands alone."
    text += f" These are from the first {counted(MOST_RUNS, 'run')}." * (runs > MOST_RUNS)
    return blocks and [Text(f"{text} The option --replay N replays another."), *blocks]
