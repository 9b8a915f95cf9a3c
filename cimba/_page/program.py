"""The page of a program that has left only logs, as a SimPy program does."""

from collections.abc import Sequence

from cimba._log.format import Record
from cimba._page import entities, usage
from cimba._page.content import Block, Code, Facts, Fold, Page, Text
from cimba._page.floor import Floor
from cimba._page.items import Items
from cimba._page.replay import Choices, replay
from cimba._page.wording import Clock, counted

MOST_RUNS = 20  # with a table of their own


def program_page(
    title: str, logs: Sequence[Record], chosen: int, command: str, system: str, failure: str
) -> Page:
    """`chosen` is the place of the log to replay, and `failure` the program's exception."""
    log = logs[chosen]
    clock, floor = usage.clock_of(log), Floor(log)
    subject = f"run {chosen + 1:,} of {len(logs):,}" if len(logs) > 1 else "the run"
    span = clock.span(log.clock.end - log.clock.start)
    lead = f"The program ran one simulation, for {span}."
    if len(logs) > 1:
        lead = (
            f"The program ran {len(logs):,} simulations. This page is about {subject}, of {span}."
        )
    page = Page(title, lead)
    if failure:
        page.warnings.append(f"The program stopped with {failure}. The figures go as far as that.")
    own = _ranked(log, floor)
    if own:
        page.tiles = entities.tiles(own, clock, str)
        page.findings = [each for each in [entities.finding(own, clock, str)] if each]
    page.findings.append(
        "These figures are from one run, with any warm-up, so they have no margins for chance."
    )
    page.add("replay", "Replay", replay(floor, subject, Choices()))
    tables: list[Block] = [entities.table(own, clock, str), entities.EXPLANATION] if own else []
    page.add("entities", "Resources and queues", tables)
    page.add("levels", "Over time", usage.over_time(floor, [each.name for each in own], str))
    page.add("others", "Other runs", _other_runs(logs, chosen, clock))
    text = Text("The program makes its own random numbers, so it repeats only if it sets a seed.")
    page.add("repeat", "To repeat this run", [text, Code(command), Facts({"Software": system})])
    return page


def _ranked(log: Record, floor: Floor) -> list[entities.Usage]:
    found = usage.usages(log, floor.customers.items)
    return entities.ranked(entities.grouped(found, floor.groups()))


def _other_runs(logs: Sequence[Record], chosen: int, clock: Clock) -> list[Block]:
    """They are not pooled, since nothing says that they had the same settings."""
    blocks: list[Block] = []
    for place, log in enumerate(logs[:MOST_RUNS]):
        if place != chosen and (own := entities.ranked(usage.usages(log, Items.of(log)))):
            title = f"Run {place + 1}: {entities.finding(own, clock, str)}".rstrip(": ")
            blocks.append(Fold(title, [entities.table(own[:50], clock, str)]))
    text = "The runs may have had different settings, so each stands alone."
    text += f" These are from the first {counted(MOST_RUNS, 'run')}." * (len(logs) > MOST_RUNS)
    return blocks and [Text(f"{text} The option --replay N replays another."), *blocks]
