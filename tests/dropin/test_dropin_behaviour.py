"""Small programs at the edges of the API, whose result or error must be SimPy's."""

import abc
import collections
import copy
import dataclasses
import functools
import heapq
import importlib
import inspect
import itertools
import pickle
import sys
import weakref
from fractions import Fraction
from unittest import mock

import pytest
import simpy
import simpy.util
from dropin_programs import describe

import cimba.simpy

MODULES = ["core", "events", "exceptions", "rt", "util"] + [
    f"resources.{name}" for name in ("base", "container", "resource", "store")
]


def idle(env):
    yield env.timeout(5)


def outcome(program, library):
    try:
        return describe(program(library, library.Environment()))
    except (NameError, SyntaxError):  # a slip in the expression, which would fail alike on both
        raise
    except Exception as error:
        return describe((type(error).__name__, str(error), error.__cause__))


EXPRESSIONS = """
env.timeout(-1)
env.timeout("a")
env.timeout(float("nan")), env.timeout(1), env.timeout(float("inf")), env._queue
env.timeout(True), env.timeout(10**30), env.timeout(Fraction(1, 3)), env._queue
env.timeout(1.5, value="a"), env.event(), env.process(idle(env)), env.event() & env.event(), env
s.Timeout(env=env, delay=1, value=2), s.Process(env=env, generator=idle(env))
env.event().value
env.event().ok
env.event().defused, env.event().triggered, env.event().processed
env.event().succeed().succeed()
env.event().succeed().fail(1)
env.event().fail(ValueError)
env.event().trigger(env.event())
env.event().succeed().trigger(env.timeout(1, 3)), env._queue
env.process(1)
env.step()
env.peek(), env.run(), env.now
env.run(0)
env.run(-1.5)
env.run("3"), env.now
env.run(True), env.now
env.run(Fraction(1, 2)), env.now
env.run(3), env.now, env._queue, env._eid, env.peek()
(e := s.Environment(0.1)).run(0.3 + 1e-9), e.now
env.run(env.event())
env.run(env.event().fail(KeyError(3)))
env.event().fail(KeyError(3)), env.run()
env.run(e := env.timeout(1, 7)), env.run(e), env._queue, e.callbacks
env.schedule(env.timeout(1), delay=2), env.run()
env.schedule(env.event()), env.run()
env.schedule(3), env.run()
(p := env.process(idle(env))), env.run(), p.interrupt()
(p := env.process(idle(env))).name, p.is_alive, p.target, p.target.callbacks
env.event() & s.Environment().event()
env.event() & 3
env.all_of([]).value, env.any_of([]).callbacks
(c := env.timeout(1, 2) & env.timeout(2)), env.run(), c.value, [*c.value.items()], c.value == 3
(c := env.all_of([t := env.timeout(1)])), env.run(), c.value == {t: None}, c.value == c.value
(c := env.all_of([t := env.timeout(1)])), env.run(), c.value == mock.ANY, c.value != {}
s.events.ConditionValue()[env.event()]
hash(s.events.ConditionValue())
s.events.Condition(env, lambda events, count: False, [env.event()])
s.Interrupt(1), str(s.Interrupt("a")), s.Interrupt(None).cause
s.Resource(env, 0)
s.Store(env, 0)
s.Container(env, 0)
s.Container(env, 1, -1)
s.Container(env, 1, 2)
s.Container(env).get(-1.5)
s.Resource(env).get()
s.Resource(env).release(None), s.Resource(env).put(), s.Resource.request, env.timeout
s.resources.base.BaseResource(env, 1).put()
(r := s.Resource(env)).request(), (q := r.request()).cancel(), q.cancel()
(r := s.PreemptiveResource(env)).request(5), r.request(1)
(r := s.PriorityResource(env)), setattr(r.queue, "maxlen", 1), [r.request() for _ in range(3)]
(r := s.PriorityResource(env)).queue is r.put_queue, r.request("a").key, r.request("b").usage_since
s.PriorityItem(1, 2) < s.PriorityItem(1, 3), s.PriorityItem(1, 2) > s.PriorityItem(1, 1)
s.util.start_delayed(env, idle(env), 0)
env.run(s.util.start_delayed(env, idle(env), 1)), env.now, env._eid
s.RealtimeEnvironment().step()
setattr(env, "now", 3)
s.Event.__new__(s.Event).triggered, s.Event._value is s.events.PENDING
s.Event.__new__(s.Event).env
s.Store.items
sorted(vars(s.PriorityResource(env).request())), sorted(vars(env.process(idle(env))))
pickle.loads(pickle.dumps([s.PriorityItem(1, 2), s.Interrupt(3), s.events.ConditionValue()]))
weakref.ref(env)() is env, weakref.ref(env.event())(), weakref.ref(r := s.Store(env))() is r
s.resources.base.Put[int], s.resources.base.BaseResource[int, int], s.core.BoundClass[int]
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    def program(s, env):
        names = {"Fraction": Fraction, "mock": mock, "pickle": pickle, "weakref": weakref}
        return eval(expression, {"s": s, "env": env, "idle": idle} | names)

    assert outcome(program, cimba.simpy) == outcome(program, simpy)


def same_as_simpy(program):
    """Turn a function of a library and an environment into a test. It must not raise."""

    def test():
        expected = describe(program(simpy, simpy.Environment()))
        assert describe(program(cimba.simpy, cimba.simpy.Environment())) == expected

    return test


@same_as_simpy
def test_invalid_yield_shows_the_line(s, env):
    def confused():
        yield 3

    env.process(confused())
    with pytest.raises(RuntimeError) as caught:
        env.run()
    return str(caught.value), env.active_process


@same_as_simpy
def test_until_event_that_was_triggered_but_never_scheduled(s, env):
    event = env.event()
    event._value = 1
    with pytest.raises((AssertionError, RuntimeError)) as caught:
        env.run(event)
    return caught.type


@same_as_simpy
def test_stopping_keeps_uncalled_callbacks(s, env):
    def stop(item):
        if armed:
            raise s.core.StopSimulation("stopped")

    def giver():
        yield store.put(1)
        log.append("resumed")

    armed, log, store = False, [], s.FilterStore(env)
    store.get(stop)
    env.process(giver())
    armed = True
    log += [env.run(), env._queue[0][:3], env._queue[0][3].callbacks[:]]
    return log, env.run()


@same_as_simpy
def test_exception_that_cannot_be_rebuilt_fails_the_waiter(s, env):
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    def waiter():
        yield env.event().fail(Odd(1, 2))

    process = env.process(waiter())
    with pytest.raises(TypeError):
        env.run()
    return process.ok, process.value


@same_as_simpy
def test_generator_lookalikes_and_foreign_events(s, env):
    class Foreign:
        def __init__(self):
            self.callbacks, self._ok, self._value = [], True, (1, 2)
            env.schedule(self, delay=2)

        def __await__(self):
            return (yield self)

    async def coroutine():
        return await Foreign()

    return env.run(env.process(coroutine())), env.now


@pytest.mark.filterwarnings("ignore:Pickle, copy, and deepcopy support:DeprecationWarning")
@pytest.mark.skipif(sys.version_info >= (3, 14), reason="SimPy itself can no longer be copied")
@same_as_simpy
def test_deep_copy_runs_on_its_own(s, env):
    store = s.Store(env, 200)
    puts = [store.put(number) for number in range(400)]
    for _ in range(10):
        store.get()
    condition = puts[205] & env.timeout(3)
    twin_env, twin_store, twin_condition = copy.deepcopy((env, store, condition))
    twin_store.get()
    twin_env.run()
    return twin_store.items, twin_condition.value, store.items, condition.triggered, env.now


@same_as_simpy
def test_cooperative_initialisers(s, env):
    calls = []

    def noting(base):
        class Noting(base):
            def __init__(self, *args):
                calls.append((type(self).__name__, base.__name__))
                super().__init__(*args)

        return Noting

    def mixed(first, second):
        return type(first.__name__, (first, noting(second)), {})

    base, resource, store = s.resources.base, s.resources.resource, s.resources.store
    mixed(s.Timeout, s.Event)(env, 1)
    process = mixed(s.Process, s.Event)(env, idle(env))
    mixed(s.events.Initialize, s.Event)(env, process)
    mixed(s.events.Interruption, s.Event)(process, None)
    for second in s.Event, s.events.Condition:
        mixed(s.AllOf, second)(env, [])
        mixed(s.AnyOf, second)(env, [])
    for second in s.Event, base.Put, resource.Request:
        mixed(resource.PriorityRequest, second)(s.PriorityResource(env))
        mixed(store.StorePut, second)(s.Store(env), 1)
    for second in s.Event, base.Get, store.StoreGet:
        mixed(store.FilterStoreGet, second)(s.FilterStore(env))
    mixed(s.PreemptiveResource, s.Resource)(env)
    mixed(s.Store, s.Container)(env)
    mixed(s.RealtimeEnvironment, s.Environment)()
    return calls


@same_as_simpy
def test_preemption_reaches_a_second_base(s, env):
    class Counting(s.Resource):
        def _do_put(self, event):
            calls.append(self.count)
            return super()._do_put(event)

    class Both(s.PreemptiveResource, Counting):
        pass

    calls = []
    Both(env).request()
    return calls


@same_as_simpy
def test_filter_that_gives_the_store_a_new_list(s, env):
    seen = []

    def discard_stale(item):
        seen.append(item)
        if item == 3:
            store.items = store.items[3:]
        return item == 6

    for length in 9, 300:
        store = s.FilterStore(env)
        store.items = list(range(length))
        store.get()
        seen.append((store.get(discard_stale).value, store.items[:4]))
    return seen


@same_as_simpy
def test_edits_to_a_long_priority_queue_between_requests(s, env):
    desk = s.PriorityResource(env)
    queue, lists = desk.queue, [[number % 7] for number in range(200)]

    def order_after_request(priority):
        desk.request(priority).number = None
        return [request.number for request in queue]

    for number in range(200):
        desk.request(number % 7).number = number
    queue[3], queue[150] = queue[150], queue[3]
    orders = [order_after_request(1)]
    queue[160].key = (-1, 0, False)
    orders.append(order_after_request(2))
    queue.clear()
    for number, priority in enumerate(lists):
        desk.request(priority).number = number
    lists[100][0] = -1
    return [*orders, order_after_request([3])]


@same_as_simpy
def test_priority_gets_on_a_store(s, env):
    class RankedGet(s.resources.store.FilterStoreGet):
        def __init__(self, resource, priority):
            self.key = priority
            super().__init__(resource)

    class RankedStore(s.FilterStore, s.PriorityStore):
        GetQueue = s.resources.resource.SortedQueue
        PutQueue = collections.UserList
        get = s.core.BoundClass(RankedGet)

    store = RankedStore(env)
    gets = [store.get(number * 7 % 11) for number in range(300)]
    for number in range(300):
        store.put(number)
    env.run()
    return [get.value for get in gets]


@same_as_simpy
def test_class_machinery(s, env):
    class Registered(s.Resource, abc.ABC):
        def __init_subclass__(cls, colour=None):
            cls.colour = colour

        @abc.abstractmethod
        def work(self): ...

        @s.Resource.capacity.setter
        def capacity(self, value):
            self._capacity = value

    class Red(Registered, colour="red"):
        work = functools.cached_property(lambda self: len(self.users))

    @dataclasses.dataclass(eq=False)
    class Job(s.Event):
        env: object
        time: int

    with pytest.raises(TypeError, match="abstract"):
        Registered(env)
    red = Red(env)
    red.capacity = 2
    return red.colour, red.request(), red.work, red.request().triggered, Job(env, 2).time


@same_as_simpy
def test_bound_class_on_an_unrelated_class(s, env):
    class Owner:
        pair = s.core.BoundClass(slice)

    owner = Owner()
    repeated = {Owner.pair for _ in range(200)}  # until the interpreter specialises it
    before = owner.pair(1).stop, repeated, dict(vars(owner))
    s.core.BoundClass.bind_early(owner)
    return before, list(vars(owner)), owner.pair.__self__ is owner, owner.pair.__func__


@pytest.mark.parametrize(
    "target",
    [
        "Environment.step",
        "Environment.schedule",
        "Event.__init__",
        "Event.succeed",
        "Timeout.__init__",
        "Resource._do_put",
        "resources.base.Put.__init__",
        "resources.base.Put.__exit__",
        "resources.base.BaseResource._trigger_get",
        "resources.resource.SortedQueue.append",
        "resources.resource.Preempted",
        "events.Interruption",
        "events.Initialize",
    ],
)
def test_patching_a_class_or_module_in_mid_run(target):
    def program(s, env):
        def user(priority):
            with resource.request(priority) as request:
                try:
                    yield request & env.timeout(2)
                except s.Interrupt:
                    calls.append("preempted")

        def spy(*args, **keywords):
            calls.append(env.now)
            return original(*args, **keywords)

        *path, name = target.split(".")
        owner = functools.reduce(getattr, path, s)
        original, calls, resource = getattr(owner, name), [], s.PreemptiveResource(env)
        env.process(user(2))
        env.run(1)
        with mock.patch.object(owner, name, spy):
            env.process(user(1))
            env.run()
        assert len(calls) > 1
        return calls

    assert program(cimba.simpy, cimba.simpy.Environment()) == program(simpy, simpy.Environment())


@same_as_simpy
def test_schedule_written_against_private_fields(s, env):
    class Reversed(s.Environment):
        def __init__(self):
            super().__init__()
            self._eid = itertools.count(0, -1)

        def schedule(self, event, priority=1, delay=0):
            heapq.heappush(self._queue, (self._now + delay, priority, next(self._eid), event))

    env, order = Reversed(), []
    for number in range(600):
        env.timeout(number // 3, number).callbacks.append(lambda event: order.append(event.value))
    env.run()
    return order


@same_as_simpy
def test_real_time_follows_the_clock_it_is_given(s, env):
    clock = [100.0]

    def sleep(seconds):
        clock.append(clock[-1] + min(seconds, 3))

    with mock.patch.multiple(s.rt, monotonic=lambda: clock[-1], sleep=sleep):
        env = s.RealtimeEnvironment(initial_time=1, factor=2)
        env.run(until=5)
        env.timeout(1)
        clock.append(200.0)
        with pytest.raises(RuntimeError) as caught:
            env.run()
    return clock, caught.value


@pytest.mark.parametrize("name", MODULES)
def test_every_name_and_signature_is_there(name):
    theirs = importlib.import_module(f"simpy.{name}")
    ours = importlib.import_module(f"cimba.simpy.{name}")
    for key, value in vars(theirs).items():
        from_typing = getattr(importlib.import_module("typing"), key, None) is value
        if key.startswith("__") or key == "annotations" or from_typing:
            continue
        assert hasattr(ours, key), key
        for method, function in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(function) and method not in (
                "__get__",
                "_replace",
                "__annotate_func__",
            ):
                mine = getattr(getattr(ours, key), method)
                if not inspect.ismethoddescriptor(mine) or hasattr(mine, "__code__"):
                    expected = list(inspect.signature(function).parameters)
                    assert list(inspect.signature(mine).parameters) == expected, (key, method)
