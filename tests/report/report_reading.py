"""Reads a report as its reader would: as text, or in a browser."""

import os
import re
import shutil
from contextlib import contextmanager
from html.parser import HTMLParser

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


class Reading(HTMLParser):
    """The text of each section, and the cells of each table's rows."""

    def __init__(self, html):
        super().__init__()
        self._texts, self._section, self._is_hidden, self._in_row = {"": []}, "", False, False
        self.rows, self.tags = [], []
        self.feed(html)
        self.sections = {name: _tidy(" ".join(x)) for name, x in self._texts.items()}
        self.rows = [list(map(_tidy, row)) for row in self.rows]
        self.text = " ".join(self.sections.values())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._is_hidden = tag in ("script", "style")
        if tag == "section":
            self._texts[(section := dict(attributes)["id"])] = []
            self._section = section
        elif tag == "tr":
            self.rows.append([])
            self._in_row = True
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._is_hidden, self._in_row = False, self._in_row and tag != "tr"

    def handle_data(self, data):
        if not self._is_hidden:
            self._texts[self._section].append(data)
            if self._in_row and self.rows[-1]:
                self.rows[-1][-1] += data

    def row(self, start):
        return next(row for row in self.rows if row[0].startswith(start))


def _tidy(text):
    return " ".join(text.split())


def numbers_in(text):
    text = text.replace("\N{MINUS SIGN}", "-")
    return [float(x.replace(",", "")) for x in re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)]


@contextmanager
def chromium():
    import pytest
    from playwright.sync_api import sync_playwright

    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1280):
    """It fails if the console shows anything, or the page asks for anything."""
    page, complaints = browser.new_page(viewport={"width": width, "height": 900}), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda x: x.url == path.as_uri() or complaints.append(x.url))
    page.goto(path.as_uri())
    if page.query_selector("#player"):
        page.wait_for_selector("#player.ready")
    yield page
    page.close()
    assert complaints == [], complaints
