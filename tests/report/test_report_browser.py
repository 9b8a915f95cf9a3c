"""The replay in a real browser. What is drawn is compared with a plain walk through the log."""

import importlib
import json
import runpy
import sys
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from harness import ROOT
from report_models import BANK, Clinic, Shop, clinic, ran
from report_reading import chromium, numbers_in, opened

import cimba.sim as sim
import cimba.simpy
from cimba._log import spells
from cimba._log.format import Action
from cimba._page import replay
from cimba._page.document import Document
from cimba._page.program import ProgramFacts, program_page
from cimba.flow import SimulationContext
from cimba.flow._command import main

DRAWN = """tick => {
  const slider = document.getElementById("slider");
  slider.value = tick;
  slider.dispatchEvent(new Event("input"));
  const names = (parent, selector) => [...parent.querySelectorAll(`${selector} .dot[title]`)]
    .filter((dot) => dot.checkVisibility({ visibilityProperty: true })).map((dot) => dot.title);
  return Object.fromEntries([...document.querySelectorAll(".card")].map((card) => [
    card.querySelector("h3").textContent,
    {
      waiting: names(card, ".waiting"), served: names(card, ".served"),
      stored: names(card, ".stored"),
      units: [...card.querySelectorAll(".unit")].map((unit) => ({
        name: unit.title, states: [...unit.classList], user: unit.firstChild.title,
      })),
      counts: Object.fromEntries(
        [...card.querySelectorAll(".count")].map((x) => [x.classList[1], x.textContent])),
    },
  ]));
}"""
SEATS = 28  # in a line


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    experiment, path = clinic(), tmp_path_factory.mktemp("report") / "clinic.html"
    experiment.report(path)
    return experiment, path


def samples(page, count=25):
    """Times, each with what is drawn then."""
    ticks = json.loads(page.text_content("#scene"))["ticks"]
    chosen = np.random.default_rng(1).integers(ticks["last"], size=count).tolist()
    for tick in [0, *sorted(chosen), ticks["last"]]:
        yield ticks["start"] + tick * ticks["size"], page.evaluate(DRAWN, tick)


class Walk:
    """The state of each entity at a time, from the log's rows alone."""

    def __init__(self, log, time):
        self.waiting, self.holding, self.stored = (defaultdict(list) for _ in range(3))
        self.capacity = {each.name: each.capacity for each in log.entities}
        self.level = {each.name: each.level for each in log.entities}
        self.down, rows = set(), log.rows
        for row in np.flatnonzero(rows.time <= time).tolist():
            where, who = log.entities[rows.entity[row]].name, log.processes.name(rows.process[row])
            match Action(rows.action[row]):
                case Action.WAIT:
                    self.waiting[where].append(who)
                case Action.SERVED | Action.LEAVE if who in self.waiting[where]:
                    self.waiting[where].remove(who)
                case Action.ACQUIRE:
                    self.holding[where].append((rows.unit[row], who))
                case Action.RELEASE | Action.PREEMPTED:
                    self.holding[where].remove((rows.unit[row], who))
                case Action.PUT:
                    self.stored[where].append(log.items.name(rows.item[row]))
                    self.level[where] += rows.amount[row]
                case Action.GET:
                    if rows.item[row]:
                        self.stored[where].remove(log.items.name(rows.item[row]))
                    self.level[where] -= rows.amount[row]
                case Action.CAPACITY:
                    self.capacity[where] = rows.amount[row]
                case Action.FAIL:
                    self.down.add(where)
                case Action.REPAIR:
                    self.down.remove(where)


def check_resources(page, log, names):
    """Returns the states that units were seen in."""
    seen = set()
    for time, drawn in samples(page):
        walk = Walk(log, time)
        for name in names:
            card, line, held = drawn[name], walk.waiting[name], walk.holding[name]
            assert numbers_in(card["counts"]["waiting"]) == [len(line)]
            assert len(card["waiting"]) == min(len(line), SEATS)
            assert set(card["waiting"]) <= set(line)
            units = card["units"]
            assert {(i, x["user"]) for i, x in enumerate(units) if x["user"]} == set(held)
            assert sum("busy" in x["states"] for x in units) == len(held)
            off = len(units) - max(walk.capacity[name], len(held))
            assert sum("off" in x["states"] for x in units) == off
            assert all(("down" in x["states"]) == (name in walk.down) for x in units)
            seen |= {state for x in units for state in x["states"]} | {"line" for _ in line}
    return seen


def test_a_model_is_drawn_as_its_log_says(browser, study):
    experiment, path = study
    with opened(browser, path) as page:
        seen = check_resources(page, experiment.log(), ["doctors", "scanner"])
        assert seen == {"unit", "busy", "down", "off", "line"}


def test_the_gates_count_those_who_came_left_and_gave_up(browser, tmp_path):
    class Counted(Clinic):
        ends: sim.Table

        def patient(self):
            row = self.ends.add()
            signal = yield self.doctors.work(1.0, timeout=1)
            row.gave_up, row.left = signal == sim.TIMEOUT, sim.now()

    experiment = ran(Counted(), duration=100)
    experiment.report(tmp_path / "gates.html")
    rows = experiment.table("ends")
    with opened(browser, tmp_path / "gates.html") as page:
        for time, drawn in samples(page, 8):
            counts = [int(drawn[x]["counts"]["passing"]) for x in ("Arrived", "Left", "Gave up")]
            quits = rows["gave_up"][rows["left"] <= time]
            assert counts == [sum(rows["time"] <= time), sum(quits == 0), sum(quits == 1)]
    assert min(counts) > 10


@pytest.mark.parametrize("remakes", [False, True], ids=["same object", "made anew"])
def test_items_are_drawn_on_the_tools_that_work_on_them(browser, tmp_path, remakes):
    experiment = ran(Shop(remakes=remakes), duration=80)
    experiment.report(tmp_path / "shop.html")
    work, log, busy = experiment.table("work"), experiment.log(), 0
    with opened(browser, tmp_path / "shop.html") as page:
        for time, drawn in samples(page, 15):
            so_far = work[work["time"] <= time]
            expected = {f"tools[{x['tool'].split('_')[-1]}].machine": x["lot"] for x in so_far}
            shown = {x["name"]: x["user"] for card in drawn.values() for x in card["units"]}
            assert shown == dict.fromkeys(shown, "") | expected
            for number in range(3):
                stored = Walk(log, time).stored[f"queues_{number}"]
                assert drawn[f"queues[{number}]"]["waiting"] == stored[:SEATS]
            busy += sum(map(bool, shown.values()))
    assert busy > 40


def test_named_units_have_their_own_shifts_and_walkers_are_between_stations(browser, tmp_path):
    starts = {"Ann": 0, "Bo": 6}

    class Ward(sim.Model):
        desk: sim.Resource
        nurses: sim.Pool = sim.units(
            list(starts),
            each=lambda name: sim.shifts(
                {0: 0, starts[name] + 1: 1, starts[name] + 9: 0}, period=24
            ),
        )

        @sim.process
        def arrivals(self):
            while True:
                sim.spawn(self.patient())
                yield sim.hold(2)

        def patient(self):
            yield self.desk.work(0.5)
            yield sim.hold(3)
            yield self.nurses.work(0.25)

    ran(Ward(), duration=48).report(tmp_path / "ward.html")
    with opened(browser, tmp_path / "ward.html") as page:
        for time, drawn in samples(page, 12):
            for unit, (name, start) in zip(drawn["nurses"]["units"], starts.items(), strict=True):
                assert unit["name"] == f"nurses {name}"
                assert ("off" not in unit["states"]) == (start + 1 <= time % 24 < start + 9)
            # The log does not say where the 24th is going, since it ends before they get there.
            walkers = {f"patient {n + 1}" for n in range(23) if 0.5 <= time - 2 * n < 3.5}
            dots = page.locator("#moving .dot[title]").all()
            assert {each.get_attribute("title") for each in dots} == walkers


def test_a_large_shop_is_drawn_in_groups_as_it_worked(browser, tmp_path):
    experiment = ran(Shop(families=20, tools=3), duration=100)
    experiment.report(tmp_path / "fab.html")
    work = experiment.table("work")
    with opened(browser, tmp_path / "fab.html") as page:
        assert page.locator(".dense .card:not(.gate)").count() == 20
        for time, drawn in samples(page, 3):
            lots = {int(x["tool"].split("_")[-1]): x["lot"] for x in work[work["time"] <= time]}
            units = [x for family in range(20) for x in drawn[f"queues[{family}]"]["units"]]
            assert ["busy" in x["states"] for x in units] == [bool(lots.get(i)) for i in range(60)]
        tool = max(each for each in lots if lots[each])
        page.get_by_title(f"tools[{tool}].machine", exact=True).click()
        assert page.inner_text("#journey p") == f"Following {lots[tool]}"


def test_a_blocked_machine_keeps_its_part(browser, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tutorial")
    experiment = ran(importlib.import_module("serial_line").Line(), duration=200)
    experiment.report(tmp_path / "line.html")
    log, seen = experiment.log(), set()
    statuses, states = [x.name for x in log.entities], spells.states(log)
    with opened(browser, tmp_path / "line.html") as page:
        for time, drawn in samples(page, 15):
            for machine in range(3):
                own = states[states.entity == statuses.index(f"machines__doing_{machine}")]
                doing = log.items.name(own[own.start <= time].item[-1])
                (unit,) = drawn[f"machines[{machine}].tool"]["units"]
                assert ("blocking" in unit["states"]) == (doing == "blocked")
                assert bool(unit["user"]) == (doing != "starved") or "down" in unit["states"]
                seen.add(doing)
    assert seen == {"starved", "working", "blocked"}


def test_a_container_shows_its_level(browser, tmp_path):
    class Depot(sim.Model):
        tank: sim.Queue = 50

        @sim.process
        def supply(self):
            for step in range(40):
                yield self.tank.put(7) if step % 3 == 0 else self.tank.get(2)
                yield sim.hold(1)

    experiment = ran(Depot(), duration=60)
    experiment.report(tmp_path / "depot.html")
    with opened(browser, tmp_path / "depot.html") as page:
        for time, drawn in samples(page, 8):
            level = Walk(experiment.log(), time).level["tank"]
            assert numbers_in(drawn["tank"]["counts"]["level"]) == [level, 50]


def test_a_simpy_program_is_drawn_as_its_log_says(browser, tmp_path, monkeypatch):
    script = tmp_path / "bank.py"
    script.write_text(BANK.replace("import simpy", "import cimba.simpy as simpy"))
    monkeypatch.setattr(sys, "argv", ["bank.py", "1"])
    with cimba.simpy.recording() as recorded:
        runpy.run_path(str(script))
    (log,), path = recorded.logs(), tmp_path / "bank.html"
    document = Document(program_page(ProgramFacts("bank", "", "", "", 1), 1, log, []))
    path.write_text(document.html, encoding="utf-8")
    with opened(browser, path) as page:
        assert check_resources(page, log, ["tellers"]) == {"unit", "busy", "line"}
        for time, drawn in samples(page, 8):  # the store lends its nurses, who are its units
            assert len(drawn["nurses"]["units"]) == 4
            assert len(drawn["nurses"]["served"]) == 4 - len(Walk(log, time).stored["nurses"])


def test_a_blueprint_is_drawn_as_its_log_says(browser, tmp_path):
    blueprint, path = str(ROOT / "tutorial/breakdowns.yaml"), tmp_path / "bakery.html"
    assert main(["run", blueprint, "--until", "3d", "--report", str(path)]) == 0
    with opened(browser, path) as page:
        log = SimulationContext.from_yaml(blueprint).log("3d")
        assert {"busy", "line"} <= check_resources(page, log, ["oven"])


def test_a_window_is_drawn_as_the_log_says(browser, study, tmp_path, monkeypatch):
    experiment, _ = study
    monkeypatch.setattr(replay, "MOST_MARKS", 500)
    experiment.report(tmp_path / "window.html", window=(100, 200))
    with opened(browser, tmp_path / "window.html") as page:
        assert "The whole is too large for one page" in page.inner_text("#replay")
        assert 100 == next(samples(page, 0))[0] < list(samples(page, 0))[-1][0] < 200
        check_resources(page, experiment.log(), ["doctors", "scanner"])


def test_it_plays_pauses_and_follows_by_keyboard(browser, study):
    with opened(browser, study[1]) as page:

        def tick():
            return int(page.input_value("#slider"))

        page.focus("#slider")
        page.keyboard.press("Home")
        assert page.inner_text("#now") == "Mon 4 Jan 2027, 00:00"
        page.select_option("#speed", label="60 min a second")
        for key in "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft":
            page.keyboard.press(key)
        assert page.get_attribute("#slider", "aria-valuetext") == "Mon 4 Jan 2027, 02:00"
        before = tick()
        page.keyboard.press("Space")
        page.locator("#now", has_not_text="02:00").wait_for()
        page.keyboard.press("Space")
        paused = tick()
        page.wait_for_timeout(100)
        assert before < paused == tick()

        page.keyboard.press("Tab")
        page.keyboard.type("patient 17\n")
        assert page.inner_text("#journey p") == "Following patient 17"
        assert page.get_attribute(".dot.followed", "title") == "patient 17"
        steps = page.locator("#journey li").all_inner_texts()
        arrived = study[0].table("visits")["date"][16].item()
        assert steps[0] == f"Mon 4 Jan 2027, {arrived:%H:%M}: arrived"
        assert "doctors" in steps[1]


def test_a_click_follows_a_customer_and_the_longest_wait_is_found(browser, study):
    with opened(browser, study[1]) as page:
        dot = page.locator(".waiting .dot[title]").first
        name = dot.get_attribute("title")
        dot.click()
        assert page.inner_text("#journey p") == f"Following {name}"
        page.click("#longest")
        assert page.locator(".waiting .dot.followed").count() == 1
        page.click("#forget")
        assert page.locator(".followed").count() == 0


def test_it_fits_a_narrow_screen_and_a_sheet_of_paper(browser, study):
    with opened(browser, study[1], width=360) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        boxes = sorted(
            (x.bounding_box() for x in page.locator(".card").all()), key=lambda x: x["y"]
        )
        assert all(a["y"] + a["height"] < b["y"] for a, b in pairwise(boxes))
        page.set_viewport_size({"width": 688, "height": 900})  # A4, less the margins
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 688
        assert page.is_visible("#stage") and page.is_visible("#now")
        assert not page.is_visible("#play")


def test_given_positions_are_kept(browser, study, tmp_path):
    study[0].report(tmp_path / "placed.html", positions={"scanner": (0, 0), "doctors": (2, 1)})
    with opened(browser, tmp_path / "placed.html") as page:
        scanner, doctors = (
            page.locator(".card", has_text=name).bounding_box() for name in ("scanner", "doctors")
        )
        assert scanner["x"] + scanner["width"] < doctors["x"]
        assert scanner["y"] + scanner["height"] < doctors["y"]


def test_names_stay_text_in_the_page_and_in_a_notebook(browser, tmp_path):
    odd = """</script><!--<script><b id="odd">"a" & 'b' {{ 1 }} \u2028é"""

    class Odd(sim.Model):
        kind: sim.Param = odd

        def __init__(self):
            self.desks = {odd: sim.Store()}

        @sim.process
        def run(self):
            for number in range(20):
                yield self.desks[odd].put(type(odd, (), {"name": f"{odd} {number}"})())
                yield sim.hold(1)

        @sim.collect
        def measure(self):
            return {odd: {odd: 1.0}}

    experiment = ran(Odd(), duration=30, scenarios={odd: {}, "plain": {"kind": "x"}})
    document = experiment.report(tmp_path / "odd.html", title=odd)
    with opened(browser, tmp_path / "odd.html") as page:
        page.click("#next")
        assert page.text_content("h1") == odd
        assert odd in page.text_content(".card h3")
        assert page.text_content("#journey p") == f"Following {odd} 0"
        assert page.locator("#odd").count() == 0

    notebook = tmp_path / "notebook.html"
    notebook.write_text(f'<meta charset="utf-8">{document._repr_html_()}', encoding="utf-8")
    with opened(browser, notebook) as page:
        frame = page.frame_locator("iframe")
        frame.locator("#player.ready").wait_for()
        frame.get_by_role("link", name="Design").click()
        assert frame.locator("h1").text_content() == odd
        assert page.locator("#odd").count() == frame.locator("#odd").count() == 0


def test_cards_that_take_turns_in_play_are_all_right_once_it_pauses(browser, tmp_path):
    ran(Shop(families=40, tools=2), duration=60).report(tmp_path / "fab.html")
    with opened(browser, tmp_path / "fab.html") as page:
        page.select_option("#speed", index=page.locator("#speed option").count() - 1)
        paused, sought = page.evaluate("""async () => {
          const [play, slider, stage] = ["play", "slider", "stage"].map(
            (id) => document.getElementById(id));
          play.click();
          for (let i = 0; i < 6; i++) await new Promise(requestAnimationFrame);
          play.click();
          const paused = stage.textContent;
          slider.dispatchEvent(new Event("input"));
          return [paused, stage.textContent];
        }""")
        assert paused == sought and "busy" in paused
