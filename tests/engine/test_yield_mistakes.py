"""A forgotten `yield`, a helper that is not run, and a `yield` of the wrong thing."""

import contextlib
import inspect
import itertools
import runpy

import pytest
from stage import WAITS, blamed, each, fails, hog, marked, play

import cimba.sim as sim

early_and_late = each("waits_before", 0, 3000)


@pytest.fixture
def alone(tmp_path):
    """Copies a function to a file of its own, so that this file's other mistakes play no part."""

    def isolate(function):
        path = tmp_path / "model.py"
        imports = "import contextlib, itertools\nimport cimba.sim as sim\n"
        path.write_text(
            imports + "".join(map(inspect.getsource, (delayed, helper, numbers, function)))
        )
        return runpy.run_path(str(path))[function.__name__]

    return isolate


def delayed(script, waits):
    def whole(s):
        for _ in range(waits):
            yield sim.hold(1)
        yield from script(s)
        s.note("done")

    return whole


def check(mistake, waits_before, words):
    script = mistake.__globals__["delayed"](mistake, waits_before)
    traceback = fails(script, duration=10_000)
    assert words in traceback
    assert blamed(traceback) == marked(mistake), traceback


def helper():
    yield sim.hold(1)
    return 1


def hold_then_wait(s):
    yield sim.hold(1)
    sim.hold(1)  # here
    yield sim.hold(1)


def hold_then_return(s):
    yield sim.hold(1)
    sim.hold(1)  # here


def hold_in_a_loop(s):
    yield sim.hold(1)
    while True:
        sim.hold(1)  # here


def get_assigned(s):
    signal = s.queue.get(1)  # here
    if signal == sim.SUCCESS:
        s.state += 1
    yield sim.hold(1)


def get_unpacked(s):
    _, item = s.store.get()  # here
    yield sim.hold(item)


def take_used_as_a_number(s):
    arrived = s.store.take()  # here
    yield sim.hold(sim.now() - arrived)


def get_after_an_unrelated_get(s):
    s.queue.get(1)  # here
    s.state = {}.get("key", 0)
    yield sim.hold(1)


def put_after_one_that_need_not_wait(s):
    s.tank.put(9)  # here
    s.queue.put(1)
    yield sim.hold(1)


def hold_in_a_plain_function(s):
    def pause():
        sim.hold(1)  # here

    pause()
    yield sim.hold(1)


def hold_in_a_nested_helper(s):
    def inner():
        yield sim.hold(1)
        sim.hold(1)  # here

    def outer():
        yield from inner()

    yield from outer()
    yield sim.hold(1)


def hold_then_end_the_trial(s):
    yield sim.hold(1)
    sim.hold(1)  # here
    sim.end_trial()


def hold_whose_error_is_swallowed(s):
    sim.hold(1)  # here
    with contextlib.suppress(Exception):
        yield sim.hold(1)


def hold_under_another_name(s):
    pause = sim.hold
    pause(1)  # here
    yield sim.hold(1)


FORGOTTEN = (
    hold_then_wait,
    hold_in_a_loop,
    get_assigned,
    put_after_one_that_need_not_wait,
    hold_in_a_plain_function,
    hold_in_a_nested_helper,
    hold_then_return,
    get_unpacked,
    take_used_as_a_number,
    get_after_an_unrelated_get,
    hold_then_end_the_trial,
    hold_whose_error_is_swallowed,
)


@each("mistake", *FORGOTTEN, hold_under_another_name)
def test_a_forgotten_yield_early_in_a_trial(mistake, alone):
    check(alone(mistake), 0, "Write `yield`")


@each("mistake", *FORGOTTEN)
def test_a_forgotten_yield_late_in_a_trial(mistake, alone):
    # By now the line is looked up in the source, which may give a few to choose from.
    mistake = alone(mistake)
    traceback = fails(mistake.__globals__["delayed"](mistake, 3000), duration=10_000)
    filename, line = marked(mistake)
    assert "Write `yield`" in traceback
    assert f'File "{filename}", line {line}' in traceback


@each("wait", *WAITS)
def test_a_forgotten_yield_on_every_verb(wait):
    def script(s):
        yield from hog(s)
        WAITS[wait](s)
        yield sim.hold(1)

    assert blamed(fails(script)) == marked(WAITS[wait])


def discarded(s):
    helper()  # here
    yield sim.hold(1)


def assigned(s):
    _result = helper()  # here
    yield sim.hold(1)


def assigned_in_an_endless_process(s):
    _result = helper()  # here
    yield sim.suspend()


def assigned_and_compared(s):
    result = helper()  # here
    if result == 1:
        s.state = 1
    yield sim.hold(1)


def assigned_and_logged(s):
    result = helper()  # here
    s.note(f"{result}")
    yield sim.hold(1)


def as_a_condition(s):
    if helper():  # here
        yield sim.hold(1)


def conditional(s):
    helper() if s.state == 0 else None  # here
    yield sim.hold(1)


def in_a_comprehension(s):
    [helper() for _ in range(2)]  # here
    yield sim.hold(1)


def through_a_variable(s):
    for step in [helper]:
        step()  # here
    yield sim.hold(1)


def returned(s):
    yield sim.hold(1)
    return helper()  # here


def yielded(s):
    yield helper()  # here


def in_a_nested_helper(s):
    def inner():
        yield sim.hold(1)
        helper()  # here

    yield from inner()


def in_a_callback(s):
    def callback():
        helper()  # here

    s.callback.schedule(0, callback)
    yield sim.hold(1)


@early_and_late
@each(
    "mistake",
    discarded,
    assigned,
    assigned_in_an_endless_process,
    assigned_and_compared,
    assigned_and_logged,
    as_a_condition,
    conditional,
    in_a_comprehension,
    through_a_variable,
    returned,
    yielded,
    in_a_nested_helper,
    in_a_callback,
)
def test_a_helper_without_yield_from(mistake, waits_before, alone):
    check(alone(mistake), waits_before, "Write `yield from helper(...)`")


@each("mistake", assigned, conditional)
def test_a_helper_that_is_misused_in_several_places(mistake):
    filename, line = marked(mistake)
    assert f'File "{filename}", line {line}' in fails(delayed(mistake, 0))


def test_a_generator_as_a_callback():
    def callback():
        yield sim.hold(1)

    assert "cannot wait" in fails(lambda s: sim.Event(callback).schedule(0))


@early_and_late
@each(
    "wrong",
    lambda s: None,
    lambda s: 0,
    lambda s: 2.5,
    lambda s: sim.hold,
    lambda s: s.resource,
    lambda s: s.alarm.schedule(1),
    lambda s: s.start("child", sim.suspend),
    lambda s: s.pool.release(0),
    lambda s: [s.queue.put(1), s.queue.put(1)],
)
def test_yielding_what_no_verb_gave(wrong, waits_before):
    def mistake(s):
        yield s.queue.put(1)
        yield wrong(s)  # here

    check(mistake, waits_before, "which no verb gave")


def test_yielding_a_new_object_after_a_result_was_dropped():
    def mistake(s):
        s.store.put(sim.now() + 1.5)
        s.store.take()
        yield sim.now() + 2.5  # here

    check(mistake, 0, "which no verb gave")


def test_yielding_a_wait_twice():
    def mistake(s):
        wait = sim.hold(1)
        yield wait
        yield wait  # here

    check(mistake, 0, "yielded <a wait")


@each("pause", 0.5, 2)
def test_spawning_one_generator_twice(pause):
    def script(s):
        customer = helper()
        for _ in range(2):
            sim.spawn(customer)
            yield sim.hold(pause)

    assert "anew" in fails(script)


def numbers():
    yield from range(3)


def chosen_later(s):
    options = [helper(), helper()]
    yield from options[0]


def used_on_one_branch(s):
    steps = helper()
    if s.state:
        yield from steps
    yield sim.hold(1)


def never_reached_by_zip(s):
    assert not list(zip([], numbers(), strict=False))
    assert not list(itertools.islice(numbers(), 0))
    yield sim.hold(1)


def closed_by_hand(s):
    helper().close()
    _unused = (number for number in range(3))
    yield sim.hold(1)


def made_by_a_factory(s):
    def factory():
        return helper()

    yield from factory()
    sim.stop(sim.spawn(factory()))


def spawned_as_the_trial_ends(s):
    yield sim.hold(1)
    sim.spawn(helper())
    sim.end_trial()


def left_in_a_store(s):
    yield s.store.put(helper())
    s.alarm.schedule(1e9, helper())


def named_like_a_plain_method(s):
    def sort():
        yield sim.hold(1)

    [2, 1].sort()
    jobs = [sort(), sort()]
    yield from jobs[0]


def yielded_a_little_later(s):
    wait = sim.hold(1)
    s.state = s.queue.level()
    yield wait
    s.queue.put(1)
    yield sim.hold(1)


@each(
    "script",
    chosen_later,
    used_on_one_branch,
    never_reached_by_zip,
    closed_by_hand,
    made_by_a_factory,
    spawned_as_the_trial_ends,
    left_in_a_store,
    named_like_a_plain_method,
    yielded_a_little_later,
)
def test_legitimate_code_passes(script, alone):
    script = alone(script)
    assert play(script.__globals__["delayed"](script, 0), duration=10)[-1][1] == "done"
