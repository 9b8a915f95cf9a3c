"""Bodies without `yield` behave as their generator forms do."""

import functools
import random as stdlib_random
from contextlib import contextmanager

import pytest
from harness import SCALE, failure, run, whole_failure

import cimba.random as random
import cimba.sim as sim
from cimba.sim import hold as pause


class World(sim.Model):
    desk: sim.Resource
    box: sim.Store = 2
    tools: sim.Pool = 3
    policy: sim.Param = None
    ended: sim.Output

    @sim.collect
    def finish(self):
        self.ended = sim.now()


def world_of(*bodies):
    model = World()
    for body in bodies:
        model.process(body)
    return model


def end_of(*bodies, **arguments):
    return run(world_of(*bodies), **arguments)["ended"].tolist()


def after(delay, value=None):
    sim.hold(delay)
    return sim.now() if value is None else value


def test_waits_inside_expressions_happen_in_order_of_evaluation():
    seen = []

    def body(env):
        seen.append(after(1) * 10 + after(2))
        seen.append({after(1): after(1), "pair": (after(1), *[after(1)])})
        seen.append(after(1, 0) and after(100) or after(1, "right"))  # noqa: RUF021
        seen.append(after(100) if after(1, False) else f"{after(1):.1f}")
        seen.append(after(1) < after(1) < after(1, 0) < after(100))
        seen[int(after(1, 0))] += after(1)
        last: float = after(delay=after(0, 2))
        seen.append(last)

    assert end_of(body) == [18]
    assert seen == [13 + 16, {4: 5, "pair": (6, 7)}, "right", "11.0", False, 18]


def test_waits_in_comprehensions():
    seen = []

    def body(env):
        x = [1, 2]
        seen.append([after(x) for x in x])
        seen.append({after(1): after(1) for _ in after(1, x) if after(1, True)})
        seen.append({after(0) for _ in x})
        seen.append([[after(a * b) for a in x] for b in x])
        seen.append(sum((after(1) for _ in x), 100))
        seen.append(x)

    assert end_of(body) == [21]
    assert seen == [[1, 3], {6: 7, 9: 10}, {10}, [[11, 13], [15, 19]], 141, [1, 2]]


def test_any_and_all_stop_waiting_once_they_know():
    seen = []

    def body(env):
        seen.append((any(after(1) > 2 for _ in range(9)), sim.now()))
        seen.append((all(after(1) < 5 for _ in range(9)), sim.now()))
        seen.append((all(after(1) for _ in range(2)), any(after(1, 0) for _ in range(2))))

    assert end_of(body) == [9]
    assert seen == [(True, 3), (False, 5), (True, False)]


def test_an_assignment_expression_in_a_comprehension_reaches_its_variable():
    seen, outer = [], None

    def body(env):
        nonlocal outer
        seen.append([[t for _ in "ab" if (t := after(1)) > 1] for _ in "ab"])
        seen.append([(outer := after(1)) for _ in "a"])
        seen.append(t)

    end_of(body)
    assert (seen, outer) == ([[[2], [3, 4]], [5], 4], 5)


def test_a_key_function_still_runs_between_the_items():
    calls = []

    def body(env):
        note = calls.append
        sim.hold(1)
        min((note("item") for _ in "ab"), key=lambda _: note("key") or 0)

    end_of(body)
    assert calls == ["item", "key", "item", "key"]


def test_a_key_does_not_see_the_variable_of_the_items():
    def pick(_):
        x = 5
        best = min((after(1, x) + (lambda: x)() for x in (1, 2, 3)), key=lambda y: abs(y - x))
        assert best == 4

    assert end_of(pick) == [3]


def test_a_text_joins_items_that_wait_though_a_helper_has_that_name():
    class Line:
        def join(self):
            return after(1)

    def report(_):
        assert "-".join(str(Line().join()) for _ in range(2)) == "1.0-2.0"

    assert end_of(report) == [2]


def test_waits_in_compound_statements():
    seen = []

    @contextmanager
    def timed(start):
        yield
        seen.append(sim.now() - start)

    def failing():
        sim.hold(1)
        raise KeyError

    def body(env):
        with timed(after(1)):
            try:
                failing()
            except KeyError:
                sim.hold(2)
            finally:
                sim.hold(4)
        env.box.put("x")
        match env.box.get():
            case (sim.SUCCESS, item) if after(1) > 100:
                seen.append("guard")
            case (sim.SUCCESS, item):
                seen.append(after(1, item))
        while after(1) < 12:
            pass
        else:
            assert after(1) == 13

    assert end_of(body) == [13]
    assert seen == [7, "x"]


def test_stopping_runs_the_finally_blocks_of_helpers_innermost_first():
    seen = []

    def helper(env):
        try:
            sim.hold(10)
        finally:
            seen.append(("helper", env.box.put(1)))

    def victim(env):
        try:
            helper(env)
        finally:
            seen.append(("body", sim.now()))

    def body(env):
        process = sim.spawn(victim(env))
        sim.hold(3)
        sim.stop(process)

    end_of(body)
    assert seen == [("helper", sim.SUCCESS), ("body", 3)]


class Machine:
    def __init__(self):
        self.__delay = 1

    def __cycle(self):
        return [(__t := after(self.__delay)) for _ in "ab"] + [__t]

    def work(self):
        return self.__cycle()

    def get(self):
        return after(1, "got")

    def __call__(self, delay, *, times=2):
        return after(delay * times)

    @staticmethod
    def rest():
        pause(10)

    @classmethod
    def build(cls):
        cls.rest()
        return cls()


class Lathe(Machine):
    def work(self):
        sim.hold(100)
        return super().work()


def test_methods_of_the_users_objects():
    seen = []

    def body(env):
        lathe = Lathe.build()
        seen.extend([lathe.work(), lathe.get(), {"a": 1}.get("a"), lathe(1), lathe(1, times=5)])
        seen.append(Machine.get(lathe))

    assert end_of(body) == [121]
    assert seen == [[111, 112, 112], "got", 1, 115, 120, "got"]


def odd_steps(n):
    return n and even_steps(n - 1)


def even_steps(n):
    sim.hold(1)
    return n and 1 + odd_steps(n - 1)


def test_recursion():
    def fibonacci(n):
        sim.hold(1)
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    def body(env):
        assert (fibonacci(6), sim.now()) == (8, 25)
        assert odd_steps(200) == 100

    assert end_of(body) == [125]


def test_closures_keep_their_own_cells_and_defaults():
    def make(step):
        total = 0

        def advance(extra=step * 10):
            nonlocal total
            total += step
            sim.hold(total + extra)

        return advance

    def body(env):
        def local():
            first()
            second()

        first, second = make(1), make(2)
        local()
        local()

    assert end_of(body) == [11 + 22 + 12 + 24]


def slowed(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        sim.hold(100)
        return function(*arguments)

    return wrapper


def passed_through(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


def test_a_helper_is_looked_up_at_each_call(monkeypatch):
    class Slow(sim.Component):
        def rest(self, delay):
            return after(delay)

        def pause(self):
            sim.hold(100)

    class Slower(Slow):
        def rest(self, delay):
            return after(delay * 10)

        def pause(self):
            sim.hold(200)

    class Resting(World):
        parts: tuple[Slow, ...] = (Slow(), Slower())

        @sim.process
        def body(self):
            for part in self.parts:
                part.rest(part.rest(1) and 2)
                sim.wait_process(sim.spawn(part.pause()))
            monkeypatch.setitem(globals(), "after", abs)
            after(1000)

        @sim.collect
        def put_back(self, original=after):  # or the compiled pass would need a build of its own
            monkeypatch.setitem(globals(), "after", original)

    assert run(Resting)["ended"] == [333]


def test_a_method_is_looked_up_on_its_object_at_each_call():
    class Porter:
        def carry(self, delay):
            return after(delay)

    class Idle:
        def carry(self, delay):
            return delay

    class Agency:
        @property
        def carry(self):
            seen.append("looked up")
            return Porter().carry

    def body(env):
        own, lent = Porter(), Porter()
        own.carry, lent.carry = sim.hold, Machine()
        for porter in (Porter(), own, lent, Idle(), Agency()):
            seen.append(porter.carry(Porter().carry(1) and 2))

    seen = []
    assert end_of(body) == [15]
    assert seen == [3, sim.SUCCESS, 11, 2, "looked up", 15]


def test_decorated_functions():
    class Decorated(World):
        @sim.function
        @passed_through
        def delay(self):
            return 1

        @slowed
        def helper(self):
            sim.hold(self.delay())

        @sim.process
        @passed_through
        def plain(self):
            self.helper()
            sim.hold(self.delay())

    assert run(Decorated)["ended"] == [102]

    @slowed
    def generator(env):
        yield sim.hold(5)

    assert end_of(generator) == [105]


def test_policies_given_as_parameters():
    def body(env):
        env.policy(2)

    policies = [after, sim.hold, functools.partial(sim.hold), Machine(), abs, slowed(after)]
    policies.append(functools.partial(Machine().__call__, times=3))
    assert end_of(body, policy=policies) == [2, 2, 2, 4, 0, 102, 6]


def test_verbs_kept_in_variables():
    def body(env):
        put, take = env.box.put, sim.Store.take
        put(3)
        sim.hold(take(env.box))
        assert take(env.box, timeout=2) == sim.TIMEOUT

    assert end_of(body) == [5]


def test_a_spawned_call_runs_as_a_process_and_a_factory_runs_at_once():
    seen = []

    def child(name):
        seen.append((name, sim.now()))
        sim.hold(5)
        return sim.now()

    def generator():
        yield sim.hold(7)

    def factory():
        seen.append("made")
        return generator()

    def body(env):
        sim.spawn(child(after(1, "child")))
        last = sim.spawn(factory())
        seen.append("spawned")
        sim.wait_process(last)

    assert end_of(body) == [8]
    assert seen == ["made", "spawned", ("child", 1)]


def signal_then_time(delay):
    signal = sim.hold(delay)
    sim.now()
    return signal


@pytest.mark.parametrize(
    "policy",
    [
        lambda delay: sim.hold(delay),
        lambda delay: signal_then_time(delay),
        functools.cache(signal_then_time),
        lambda delay: list(map(signal_then_time, [delay])),
    ],
)
def test_a_wait_that_cannot_be_reached_asks_for_yield(policy):
    def body(env):
        env.policy(1)

    assert "Write `yield`" in failure(world_of(body), policy=policy)


def test_a_method_without_source_cannot_pass_for_a_verb():
    namespace = {"sim": sim, "__name__": "typed_in"}
    exec("class Crane:\n def preempt(self):\n  s = sim.hold(1)\n  return s", namespace)

    def body(env):
        env.policy.preempt()

    assert "Write `yield`" in failure(world_of(body), policy=namespace["Crane"]())


def test_a_helper_kept_in_an_attribute_with_a_verbs_name():
    class Crane:
        def __init__(self):
            self.acquire = after

    def body(env):
        assert Crane().acquire(3) == 3

    assert end_of(body) == [3]


def test_a_body_with_a_yield_is_never_touched():
    def body(env):
        yield sim.hold(1)
        after(1)

    assert "Write `yield`" in failure(world_of(body))


def test_a_generator_helper_needs_yield_from():
    def helper():
        yield sim.hold(1)

    def body(env):
        helper()
        sim.hold(1)

    assert "yield from helper" in failure(world_of(body))


def test_a_marked_function_may_not_wait():
    class Marked(World):
        @sim.function
        def take(self):
            return sim.hold(1)

        @sim.process
        def body(self):
            self.take()

    assert "has to wait" in failure(Marked)


class Slow:
    def __init__(self, delay=0):
        if delay:
            sim.hold(delay)

    def __enter__(self):
        sim.hold(1)

    def __exit__(self, *_):
        pass

    @property
    def size(self):
        sim.hold(1)

    @contextmanager
    def paused(self):
        sim.hold(1)
        yield


def enters(manager):
    with manager:
        pass


@pytest.mark.parametrize(
    ("action", "function", "offset"),
    [
        (lambda: Slow(1), Slow.__init__, 2),
        (lambda: enters(Slow()), Slow.__enter__, 1),
        (lambda: Slow().size, Slow.size.fget, 2),
        (lambda: enters(Slow().paused()), Slow.paused.__wrapped__, 2),
    ],
)
def test_nothing_waits_in_what_python_itself_calls(action, function, offset):
    def body(env):
        sim.hold(1)
        action()
        sim.hold(1)

    report = failure(world_of(body))
    assert f"Nothing can wait in {function.__name__}()" in report and "Write `yield`" not in report
    assert f'{__file__}", line {function.__code__.co_firstlineno + offset}' in report


def test_tracebacks_show_the_users_lines_and_names():
    def helper():
        return [after(1) / 0 for _ in "a"]

    def body(env):
        sim.hold(1)
        helper()

    report = whole_failure(world_of(body))
    assert f"line {helper.__code__.co_firstlineno + 1}, in helper" in report
    assert f"line {body.__code__.co_firstlineno + 2}, in body" in report
    assert "_cimba" not in report


STEPS = [
    "note((WAIT sim.hold(random.exponential(1.0))))",
    "note((WAIT env.box.put(random.dice(1, 9), timeout=2)))",
    "note([(WAIT env.box.get(timeout=1)), (WAIT env.box.take(timeout=1))])",
    "if (WAIT env.tools.preempt(2)) == 0: WAIT sim.hold(1); drop(env)",
    "note(1 + (FROM helperN(env, note)))",
    "for _ in range(2): note((FROM helperN(env, note)))",
    "sim.timer_add(sim.current(), 0.7, 9); note((WAIT sim.suspend()))",
    "sim.set_priority(sim.current(), random.dice(0, 2))",
]
HEAD = """
import cimba.random as random, cimba.sim as sim
def drop(env): env.tools.release(env.tools.held(sim.current()))
def helper0(env, note): return (WAIT sim.hold(0.5))
"""


@pytest.mark.parametrize("program", range(8 * SCALE))
def test_random_programs_match_their_generator_form(program, load):
    choose = stdlib_random.Random(program).choices
    source = HEAD
    for n in range(3):
        steps = "\n    ".join(choose(STEPS, k=5)).replace("helperN", f"helper{n}")
        source += f"def helper{n + 1}(env, note):\n    {steps}\n    return (WAIT sim.hold(0))\n"
    source += "def body(env):\n    FROM helper3(env, NOTE)\n"
    logs = []
    for wait, delegate in (("yield", "yield from"), ("", "")):
        text = source.replace("WAIT ", f"{wait} ".lstrip())
        module = load(text.replace("FROM ", f"{delegate} ".lstrip()))
        logs.append([])
        module.NOTE = lambda value: logs[-1].append((sim.now(), value, random.uniform()))
        model = World()
        model.process(copies=4)(module.body)
        run(model, seed=program)
    assert logs[0] == logs[1] != []


def test_a_decorated_body_can_be_spawned():
    seen = []

    def noted(function):
        @functools.wraps(function)
        def wrapper(*arguments):
            seen.append(sim.now())
            return function(*arguments)

        return wrapper

    class Shop(sim.Model):
        @noted
        def visit(self):
            sim.hold(2)
            seen.append(sim.now())

        @sim.process
        def arrivals(self):
            for _ in range(2):
                sim.spawn(self.visit())
                sim.hold(1.5)

    run(Shop)
    assert seen == [0, 1.5, 2, 3.5]
