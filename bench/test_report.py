"""The report's size, the time to write it, and how smoothly it plays."""

import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tutorial"), str(ROOT / "tests/report")]

import emergency  # noqa: E402
import job_shop  # noqa: E402
import serial_line  # noqa: E402
from report_reading import Reading, chromium, opened  # noqa: E402

MOST_MEGABYTES, MOST_SECONDS, LEAST_FRAMES = 5, 5, 50
FRAMES_A_SECOND = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  document.getElementById("stage").scrollIntoView();
  document.getElementById("play").click();
  const start = await frame();
  let [frames, now] = [0, start];
  for (; now - start < 3000; frames++) now = await frame();
  document.getElementById("play").click();
  return 1000 * frames / (now - start);
}"""
# Each with whether the whole trial must be in the replay, and be written in time.
STUDIES = {
    "100,000 patients": (
        lambda: emergency.Department().experiment(duration=16_700, time_unit="h", seed=1),
        True,
    ),
    "100,000 parts on a line": (
        lambda: serial_line.Line().experiment(duration=170_000, seed=1),
        True,
    ),
    "a fab of 1,400 tools": (
        lambda: job_shop.Shop(*job_shop.make_table(100, 1400)).experiment(duration=400, seed=1),
        True,
    ),
    "a million patients": (
        lambda: emergency.Department().experiment(duration=167_000, time_unit="h", seed=1),
        False,
    ),
}


def busy_seconds(session):
    """The processor time of the page's main thread: script, style, layout and paint."""
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "ThreadTime")


@pytest.mark.parametrize("name", STUDIES)
def test_report(name, record, tmp_path):
    make, is_whole = STUDIES[name]
    experiment, path, group = make(), tmp_path / "study.html", f"Report: {name}"
    experiment.run(progress=False)
    started = time.process_time()  # this includes running the trial again, to log it
    document = experiment.report(path)
    seconds, megabytes = time.process_time() - started, path.stat().st_size / 1e6
    introduction = Reading(document.html).sections["replay"].partition(" customers")[0]
    assert ("from start to end" in introduction) == is_whole
    record(group, "customers shown", introduction.rpartition(" ")[2])
    record(group, "size", f"{megabytes:.2f} MB, target 5", megabytes < MOST_MEGABYTES)
    target = ", target 5" * is_whole
    record(
        group, "writing", f"{seconds:.2f} s{target}", seconds < MOST_SECONDS if is_whole else None
    )
    with chromium() as browser, opened(browser, path) as page:
        record(group, "opening", f"{page.evaluate('performance.now()') / 1000:.2f} s")
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        for pace in "usual", "highest":
            before = busy_seconds(session)
            frames = page.evaluate(FRAMES_A_SECOND)
            work = 1000 * (busy_seconds(session) - before) / (3 * frames)
            figure = f"{frames:.0f} frames a second ({work:.1f} ms each), target {LEAST_FRAMES}"
            record(group, f"playing at the {pace} speed", figure, frames >= LEAST_FRAMES)
            page.select_option("#speed", index=page.locator("#speed option").count() - 1)
