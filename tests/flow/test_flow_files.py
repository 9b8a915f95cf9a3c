"""Blueprints as people save them, and the refusal of wrong ones."""

import json
import unicodedata

import pytest
import yaml
from flow_tools import load, records_of

from cimba.flow import BlueprintError, time_to_seconds

CLEAN = """\
simulation: {sim_id: Café, random_seed: 3}
resources:
  till: {current_cap: 1, max_cap: 2, queue: priority}
services:
  paying: {dist: uniform, low: 0.5, high: 5}
arrivals:
  élèves: {dist: exponential, rate: 0.25, spawn: pay, attributes: {tier: 1}}
tasks:
  pay:
    service: paying
    resource: till
    priority: attr.tier
    payload: {price: 1000}
    next: "no"
  "no": {payload: {}}
scenario:
  - {at: 60, path: Café.resources.till.current_cap, value: 2}
run:
  until: 120
"""


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


SAME = {
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": edited("\n", "\r\n"),
    "CR": edited("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "JSON": json.dumps(yaml.safe_load(CLEAN)),
    "document marks": f"%YAML 1.2\n---\n{CLEAN}...\n---\n",
    "bare no": edited('"no"', "no"),
    "exponent": edited("until: 120", "until: 1.2e2").replace("rate: 0.25", "rate: 25e-2"),
    "1e3": edited("price: 1000", "price: 1e3"),
    "underscores": edited("1000", "1_000"),
    "quoted number": edited("rate: 0.25", "rate: '0.25'"),
    "whole float": edited("max_cap: 2", "max_cap: 2.0"),
    "null": edited("    next:", "    on_interrupt: ~\n    next:"),
    "yes": edited("    next:", "    preempt: yes\n    next:"),
    "folded expression": edited("attr.tier", ">\n      attr.tier\n      + 0"),
    "anchor": edited("max_cap: 2", "max_cap: &most 2").replace("value: 2", "value: *most"),
    "merge": edited("{dist: uniform,", "{<<: [{dist: uniform, low: 3}, {dist: gamma}],"),
} | {
    unit: edited("high: 5", f"high: 5{unit}") for unit in ("s", " S", " seconds", "\xa0sec", ".0 s")
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_same_result_as_the_clean_file(text, tmp_path):
    expected = records_of(load(tmp_path, CLEAN))
    assert sum(record["task"] == "no" for record in expected) > 20
    assert records_of(load(tmp_path, text)) == expected


@pytest.mark.parametrize("name", ["007", "1e3", "true", "a.b", "x: y", '"<b>"'])
def test_any_name_is_text(name, tmp_path):
    written = name if name.isalnum() else json.dumps(name)
    assert name in load(tmp_path, edited('"no"', written)).run().tasks


def test_values_of_a_payload(tmp_path):
    text = edited("{price: 1000}", "{a: [1, 2.5, TRUE, null], 2: '007', c: 2027-01-02, d: 5 s}")
    payload = {"a": [1, 2.5, True, None], "2": "007", "c": "2027-01-02", "d": "5 s"}
    assert payload in [record["value"] for record in records_of(load(tmp_path, text))]


def test_units():
    written = ["2 m", "2.5min", "1 HOUR", "1 d", "2 weeks", "1 mo", "1y", "1e-3 s"]
    seconds = [120, 150, 3600, 86_400, 1_209_600, 2_592_000, 31_536_000, 0.001]
    assert list(map(time_to_seconds, written)) == seconds


STEP = "path: Café.resources.till.current_cap, value: 2"
UNIFORM, POISSON = "uniform, low: 0.5, high: 5", "exponential, rate: 0.25"
ZERO = "{dist: constant, value: 0}"
WRONG = [
    ("    resource: till", "    service: till", 11, "'service' is already on line 10"),
    ("low: 0.5", "low: 0,5", 5, "0.5 for 0,5"),
    ("tier: 1", "tier: 1,5", 7, "0.5 for 0,5"),
    ("until: 120", "until: 0,5", 19, "'0,5' is ambiguous"),
    ("until: 120", "until: 1,5 min", 19, "'1,5' is ambiguous"),
    ("until: 120", "until: 010", 19, "leading zero"),
    ("until: 120", "until: 2 M", 19, "mo for months"),
    ("until: 120", "until: 1:30", 19, "ambiguous"),
    ("until: 120", "until: 1 h 30 min", 19, "one number and its unit"),
    ("until: 120", "until: 5 ms", 19, "unknown unit 'ms'"),
    ("until: 120", "until: 0", 19, "more than 0"),
    ("until: 120", "until: .inf", 19, "finite"),
    ("until: 120", "until: true", 19, "expected a number"),
    ("service: paying", "service:\xa0paying", 10, "no-break space"),
    ("  until", "\tuntil", 19, "a tab"),
    ("price: 1000", "paid: [no]", 13, "paid.0: 'no' is ambiguous"),
    ("price: 1000", "price: .nan", 13, "cannot hold"),
    ("price: 1000", 'price: "\\ud800"', 13, "not a character"),
    ("price: 1000", "price: \x07", 13, "U+0007"),
    ("{price: 1000}", "{price: 1000", 14, "from line 13"),
    ("{price: 1000}", "!!python/object/apply:os.getcwd []", 13, "tags"),
    ("{price: 1000}", "&me {again: *me}", 13, "*me"),
    ("{price: 1000}", "{<<: 3}", 13, "<< takes"),
    ("{price: 1000}", "done", 13, "expected a mapping"),
    ("    payload: {price: 1000}\n", "", 9, "payload: this key is required"),
    ("run:", "---\nrun:", 19, "second document"),
    ("priority: attr", "priorty: attr", 12, "did you mean 'priority'"),
    ("queue: priority", "queue: prio", 3, "unknown queue 'prio'"),
    ("queue: priority", "queue: fifo", 12, "needs queue: priority"),
    ("queue: priority", "preempt: true", 3, "needs queue: priority"),
    ("queue: priority", "preempt: perhaps", 3, "true or false"),
    ("current_cap: 1", "current_cap: 1.5", 3, "whole number"),
    ("current_cap: 1", "current_cap: 3", 3, "more than max_cap"),
    ("dist: uniform", "dist: unifrom", 5, "did you mean 'uniform'"),
    ("low: 0.5", "low: 5", 5, "less than high"),
    ("low: 0.5", "mean: 1", 5, "takes low and high, not mean"),
    ("low: 0.5, ", "", 5, "needs low"),
    ("uniform", "triangular, mode: 9", 5, "between"),
    ("uniform, low: 0.5, high: 5", "lognormal, mean: 0", 5, "above 0"),
    ("rate: 0.25", "rate: 0", 7, "more than 0"),
    ("rate: 0.25", "rate: 2 min", 7, "expected a number"),
    ("spawn: pay", "spawn: pey", 7, "unknown task 'pey'"),
    ("service: paying", "service: nap", 10, "unknown service"),
    ("resource: till", "resource: tills", 11, "unknown resource"),
    ("    service: paying\n", "", 10, "needs a service"),
    ("    resource: till\n", "", 11, "needs a resource"),
    ('next: "no"', "next: nowhere", 14, "unknown task"),
    ('next: "no"', "next: [pay]", 14, "one task's name"),
    ('next: "no"', "on_interrupt_next: pay", 14, "needs on_interrupt: abandon"),
    ('next: "no"', "next: {weights: {pay: 1}, default: pay}", 14, "cannot be mixed"),
    ('next: "no"', "next: {weights: {pay: 0}}", 14, "more than 0"),
    ('next: "no"', "next:\n      weights:\n        pey: 1", 16, "unknown task"),
    ("{payload: {}}", "{payload: {}, next: no}", 15, "endless loop"),
    ("{payload: {}}", "{payload: {}, next: {weights: {no: 1, pay: 0}}}", 15, "endless loop"),
    ('"no": {', '"\\e[2J": {', 15, "printable"),
    ("attr.tier", "tier", 12, "'tier' is not allowed"),
    ("attr.tier", "open('x')", 12, "not allowed"),
    ("attr.tier", "attr.tier.__class__", 12, "not allowed"),
    ("attr.tier", "9 ** 9 ** 9", 12, "not allowed"),
    ("attr.tier", "9 * 'a'", 12, "can only be compared"),
    ("attr.tier", "os.sep", 12, "cannot read 'os'"),
    ("attr.tier", "0,5", 12, "0.5 for 0,5"),
    ("attr.tier", "1 +", 12, "not an expression"),
    ("attr.tier", "queue.desk", 12, "unknown resource 'desk'"),
    ("attr.tier", "+".join("1" * 501), 12, "1,000 characters"),
    ("attr.tier", "-" * 900 + "1", 12, "200 terms"),
    ("value: 2", "value: 3", 17, "more than max_cap"),
    ("value: 2", "value: -1", 17, "0 or more"),
    (", value: 2", "", 17, "a path and a value"),
    ("till.current_cap", "till.curent_cap", 17, "did you mean 'Café.resources.till.current_cap'"),
    (STEP, "path: Café.service.paying.rate, value: 1", 17, "unknown path"),
    (STEP, "path: Café.service.paying.low, value: 9", 17, "less than high"),
    (STEP, f"{STEP}}}\n  - {{at: 1 min, {STEP}", 18, "set twice"),
    (STEP, "interrupt: {task: nap}", 17, "unknown task"),
    ("priority: attr.tier", "patience: -1", 12, "0 or more"),
    ("priority: attr.tier", "patience: 5 ms", 12, "unknown unit 'ms'"),
    ("priority: attr.tier", "patience: 1,5 min", 12, "ambiguous"),
    ("priority: attr.tier", "patience: {dist: exponential, rate: 1}", 12, "or a distribution"),
    ("priority: attr.tier", "patience: queue.desk", 12, "unknown resource 'desk'"),
    ("priority: attr.tier", "balk: queue.desk > 1", 12, "unknown resource 'desk'"),
    ("priority: attr.tier", "balk: 5", 12, "expected a condition"),
    ("{payload: {}}", "{payload: {}, patience: 1}", 15, "patience needs a resource"),
    ("{payload: {}}", "{payload: {}, balk: t > 1}", 15, "balk needs a resource"),
    ("random_seed: 3", "warmup: 2 min", 1, "must end before the run does"),
    ("run:", "stats: basci\nrun:", 18, "did you mean 'basic'"),
    ("run:", "stats: {level: all, interval: 0}\nrun:", 18, "more than 0"),
    ("run:", "egress: [{type: console}]\nrun:", 18, "did you mean 'Console'"),
    ("run:", "egress: [{type: Console, config: {format: csv}}]\nrun:", 18, "unknown format"),
    (UNIFORM, "empirical", 5, "either values"),
    (UNIFORM, "empirical, values: [1], counts: [1]", 5, "either values"),
    (UNIFORM, "empirical, values: []", 5, "at least one"),
    (UNIFORM, "empirical, values: [1, -1]", 5, "values.1: must be 0 or more"),
    (UNIFORM, "empirical, values: [1,5, 2,5]", 5, "0.5 for 0,5"),
    (UNIFORM, "empirical, values: [1, 2], weights: [1]", 5, "expected 2 weights"),
    (UNIFORM, "empirical, values: [1], weights: [0]", 5, "more than 0"),
    (UNIFORM, "empirical, edges: [1, 1], counts: [1]", 5, "each above"),
    (UNIFORM, "empirical, edges: [1, 2], counts: [1, 1]", 5, "expected 1 counts"),
    (UNIFORM, "empirical, values: [1], mean: 1", 5, "not mean"),
    (UNIFORM, "constant, value: 1, values: [1]", 5, "not values"),
    (POISSON, "constant, value: 0", 7, "every gap would be 0"),
    (POISSON, "normal, mean: 0", 7, "every gap would be 0"),
    (POISSON, "empirical, values: [0, 1], weights: [1, 0]", 7, "every gap would be 0"),
    ("max_cap: 2", f"breakdown: {{time_to_failure: {ZERO}, repair: {ZERO}}}", 3, "always be 0"),
    ("1000", "[" * 5000, 13, "nested more than 32"),
]


@pytest.mark.parametrize(("old", "new", "line", "cause"), WRONG, ids=lambda part: str(part)[:24])
def test_refusal_names_the_file_the_line_and_the_cause(old, new, line, cause, tmp_path):
    with pytest.raises(BlueprintError) as caught:
        load(tmp_path, edited(old, new))
    assert str(caught.value).startswith(f"{tmp_path / 'model.yaml'}:{line}: ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("run:", "stores: {}\nrun:"),
        ("run:", "egress: [{type: Jsonl, config: {path: out}}]\nrun:"),
        ("run:", "egress: [{type: Console, when: labels}]\nrun:"),
        ("random_seed: 3", "timezone: UTC"),
        ("max_cap: 2", "max_cap: 2, queue_limit: 3"),
        (UNIFORM, "truncated_normal, mean: 1"),
        (f"dist: {POISSON}", "replay: {path: a.csv}"),
        ("resource: till", "resource: [till]"),
        ("priority: attr.tier", "set: {a: 1}"),
        ("attr.tier", "level.stock"),
        ("attr.tier", "count(shelf)"),
        ("{price: 1000}", "!python logic.price"),
        ("value: 2", "value: 2, record: {}"),
        ("until: 120", "drain: true"),
    ],
)
def test_what_only_desflow_has_is_not_taken_for_a_slip(old, new, tmp_path):
    with pytest.raises(BlueprintError, match=r"\A.*model.yaml:\d+: .* not supported here\Z"):
        load(tmp_path, edited(old, new))


def aliases(levels, copies, first="x"):
    lines = (f"k{i + 1}: &k{i + 1} [{', '.join([f'*k{i}'] * copies)}]" for i in range(levels))
    return "\n".join([f"k0: &k0 {first}", *lines])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", ":1: the file is empty"),
        ("- a", ":1: expected a mapping"),
        ("run: {}", ":1: simulation: this key is required"),
        (b"\n\n" + CLEAN.encode("cp1252"), ":3: this is not UTF-8"),
        ("#" * 1_000_001, "larger than 1,000,000 bytes"),
        (aliases(20, 10), "more than 100,000 values"),
        (aliases(3, 10, "x" * 20_000), "10,000,000 characters"),
        (aliases(99, 1), "nested more than 32"),
    ],
    ids=lambda part: str(part)[:16],
)
def test_refusal_of_a_whole_file(text, cause, tmp_path):
    with pytest.raises(BlueprintError, match=cause):
        load(tmp_path, text)


def test_steps_at_one_time_are_checked_together(tmp_path):
    steps = "path: Café.service.paying.low, value: 30}\n  - {at: 60, "
    app = load(tmp_path, edited(STEP, steps + "path: Café.service.paying.high, value: 40"))
    app.run()
    live = app.env.registry.get_config("Café.service.paying")
    assert (live.low, live.high) == (30, 40)


def holds(tmp_path, condition):
    text = edited(
        'next: "no"', f"next: {{when: [{{condition: {json.dumps(condition)}, task: no}}]}}"
    )
    text = text.replace("tier: 1", "tier: 1, µ: 2, kind: big, in line: true")
    return load(tmp_path, text).run().tasks["no"]["finished"] > 0


@pytest.mark.parametrize(
    "truth",
    [
        "7 // 2 + 7 % 4 * 2 - 1 / 4 == 8.75",
        "0 < attr.tier < attr.µ <= +2",
        "attr.kind == 'big' and attr.kind != 'small'",
        "attr['in line'] == true or attr.missing",
        "(0 if payload.price > 999 else attr.missing) == -0",
        "t > 0 and users.till <= 2 and queue['till'] >= 0",
    ],
)
def test_expressions(truth, tmp_path):
    assert holds(tmp_path, truth)
    assert not holds(tmp_path, f"not ({truth})")


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("attr.teir", "no attribute 'teir'"),
        ("payload.cost", "no field 'cost'"),
        ("1 / (attr.tier - 1)", "division by zero"),
        ("attr.kind", "'big' is not a number"),
        ("attr.kind * 1000000000000", "'big' is not a number"),
        ("attr.kind > 1", "'big' is not a number"),
        ("1e999 - 1e999", "not a number"),
    ],
)
def test_an_expression_that_fails_stops_the_run(condition, cause, tmp_path):
    with pytest.raises(ValueError, match=rf"model.yaml:14: .* for élèves-1 at time .*{cause}"):
        holds(tmp_path, condition)
