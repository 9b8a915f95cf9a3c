"""Functions that are easy to translate wrongly. Each must give compiled what it gives plain."""

import abc
import copy
import enum
import functools
import heapq
import math
import pickle
import sys
import threading
import traceback
import types
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace
from fractions import Fraction
from typing import ClassVar, NamedTuple

import numpy as np

import cimba.random as random

CASES = []
IN_PYTHON = []  # the cases that the compiler has to refuse


def case(function):
    CASES.append(function)
    return function


def refused(function):
    IN_PYTHON.append(function)
    return case(function)


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return repr(error)


def busy(count):
    return count + 1


class Plain:
    def __init__(self, size=1.5):
        self.size = size

    def doubled(self):
        return 2 * self.size


class Cell(NamedTuple):
    row: int
    column: int = 0


class Grade(enum.IntEnum):
    LOW = 1


class Colour(enum.Enum):
    RED = 1
    BLUE = 2
    CRIMSON = 1


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Kind(enum.StrEnum):
    RUSH = "rush"


# Comprehensions, and the calls that become loops


@case
def a_sum_rounds_as_pythons():
    tenths, found = [0.1] * 10, []
    for items in (
        tenths,
        [1e100, 1.0, -1e100, 1],
        [0.1, Grade.LOW, *tenths, True, *tenths],
        [1, 2, *tenths, np.float64(0.1), *tenths],
        [2**70, -(2**70), 1e100, 1.0, -1e100],
        [Fraction(1, 3), *tenths],
        [*tenths, 0.1j, *tenths],
        [-0.0],
        [],
    ):
        found += [sum(x for x in items), sum((x for x in items), 0.3), sum((x for x in items), 1)]
    return found, sum((x for x in tenths), start=-0.0), attempt(lambda: sum((x for x in "ab"), ""))


@case
def a_sum_adds_each_item_as_it_comes():
    stock = np.zeros(2)

    def restocked():
        stock[0] += 1
        return stock

    start = np.ones(2)
    return sum(restocked() for _ in range(3)), sum((restocked() for _ in range(3)), start), start


@case
def variables_of_comprehensions_stay_their_own():
    x, rows = 100, [[1, 2], [3, 4]]
    found = [[x + y for x in x] for x, y in zip(rows, (10, 20), strict=True)]
    found.append([max(x, key=lambda x: -x) for x in rows])
    found.append([min(rows, key=lambda row: abs(sum(x * y for y in row) - 7)) for x in (1, 2)])
    found.append([sorted(row, key=lambda y: y * x) for x in (1, -1) for row in rows])
    found.append({x: [x for _ in range(x)] for x in range(3) if x if x != 2})
    for _ in range(3):
        found.append(x + busy(x) * busy(x + 1) - busy(x + 2) + len(found) * 2 + busy(len(found)))
    return found, x


@case
def a_search_keeps_its_witness():
    rows = [[1, 2], [3, 4]]
    hit = any((last := x) > 2 for row in rows for x in row)
    items = iter(range(9))
    return hit, last, next((x for x in items if x > 2), None), next(items), all(x for x in ())


@case
def a_key_may_stop_an_iteration():
    def first_odd(row):
        return next(iter([x for x in row if x % 2]))

    rows = [[1], [2]]
    return (
        attempt(lambda: max(rows, key=lambda row: first_odd(row))),
        attempt(lambda: min(rows, key=first_odd)),
        attempt(lambda: min(first_odd(row) for row in rows)),
        attempt(lambda: [first_odd(row) for row in rows]),
    )


@refused
def a_loop_through_a_set_of_constants_has_pythons_order():
    found = []
    for each in {10, 20, 30, 40, 50}:
        found.append(busy(each) + busy(each + 1) * busy(each + 2) - busy(each + 3) + len(found))
    return found


@case
def a_list_may_change_under_its_loop():
    items, found = [1, 2, 3, 4], []
    found.append([items.pop() for _ in items])
    found.append(min(items, key=lambda x: len(items) < 5 and items.append(-x) is None))
    table = {1: 2}
    return found, items, attempt(lambda: [table.setdefault(k + 1) for k in table])


# Assignments within what Python has to run


@case
def a_guard_may_assign():
    found, size = [], 0
    for each in range(4):
        match each:
            case int() if (size := each * 10) > 10:
                found.append(busy(size) + busy(each) * busy(size + each) - len(found))
            case _:
                found.append(busy(-size) + busy(each) * busy(size - each) + len(found))
        found.append(busy(size) + busy(each) * busy(size + each) - len(found) + size * each)
    return found


@refused
def an_error_may_assign():
    size, found = 0, []
    try:
        raise ValueError(size := 5)
    except ValueError:
        found.append(busy(size) + busy(size) * busy(size + 1) - len(found) + size * size)
    found.append(busy(size) + busy(size) * busy(size + 1) - len(found) + size * size)
    return found


@refused
def a_block_for_exception_groups_may_assign():
    size, found = 0, []
    try:
        size = 1
    except* ValueError:
        pass
    found.append(busy(size) + busy(size) * busy(size + 1) - len(found) + size * size)
    found.append(busy(size) + busy(size) * busy(size + 1) - len(found) + size * size)
    return found


class Frame:
    def query(self, text):
        return sys._getframe(1).f_locals[text[1:]]  # as pandas does


@refused
def a_query_names_a_variable():
    limit = busy(1) + busy(2)  # noqa: F841
    return Frame().query("@limit")


# Functions


@case
def lambdas_on_one_line_are_told_apart():
    table = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: 0)))
    table[1][2][3] += 1
    pair = (lambda x: x + 1, lambda x: x - 1, lambda x: lambda y: x, lambda: lambda: None)
    return table[1][2][3], pair[0](1), pair[1](1), pair[2](1)(2), pair[3]()(), table[0][0][0]


@case
def a_handlers_name_is_gone_from_a_closure_too():
    try:
        busy(1) / 0
    except ZeroDivisionError:
        closures = [lambda: error]  # noqa: F821
        before = attempt(closures[0])
    return closures[0].__qualname__, before, attempt(closures[0])


def drawing_from(source):
    def draw():
        return source.uniform(0, 1)

    return draw


def rooting_with(library):
    return lambda x: library.sqrt(x)


MAIN_DRAW = drawing_from(random)
PLAIN_ROOT, NUMPY_ROOT = rooting_with(math), rooting_with(np)


@case
def closures_may_hold_different_modules():
    return MAIN_DRAW(), drawing_from(random.stream("own"))(), PLAIN_ROOT(2), NUMPY_ROOT(2)


def gather(first, /, second=2, *rest, third=3, **named):
    return first, second, rest, third, named


@case
def arguments_find_their_parameters():
    made = {"".join(["sec", "ond"]): 5}
    return (
        gather(1, first=2, third=4),
        gather(*range(40)),
        gather(1, **made),
        gather(*[1], **OrderedDict(a=1)),
        gather(0, *(x for x in "ab")),
        attempt(lambda: gather(1, 2, **made)),
        attempt(lambda: gather(1, *5)),
        attempt(lambda: gather(1, **{1: 2}).x),
        attempt(lambda: gather()),
        functools.partial(gather, 1, third=9)(2, 3),
        [cls(*given) for cls, given in ((Cell, [1]), (Cell, [1, 2]), (complex, [1, 2]))],
    )


def deep_recursion():
    def descend(depth):
        return depth and 1 + descend(depth - 1)

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(6000)
    try:
        return descend(5000)
    finally:
        sys.setrecursionlimit(limit)


# Classes


@case
def a_named_tuple_is_a_key():
    table = {(1, 2): "found", Cell(3, 4): "too"}
    point = namedtuple("point", "x y")
    return table.get(Cell(1, 2)), table.get((3, 4)), hash(point(1, y=2)) == hash((1, 2))


@case
def enums_are_keys():
    keys = [Colour.RED, Colour.CRIMSON, Access.READ | Access.WRITE, Access(0), Grade.LOW, Kind.RUSH]
    tally = Counter(keys)
    return [(tally[x], x.name, x.value) for x in keys], tally[1], tally["rush"], Colour(2).name


class Counted:
    made = 0

    def __init__(self):
        Counted.made += 1
        self.number = Counted.made

    def label(self):
        return self.number


class Recounted(Counted):
    pass


@case
def a_counter_of_a_class_is_seen_by_all():
    Counted.made, found = 200, []
    for _ in range(100):
        thing = Recounted()
        Counted.made += 0.5 if thing.number > 400 else 1
        found.append((thing.made, Recounted.made, getattr(thing, "made", 0), thing.label()))
        Counted.made += 2
        Counted.made += 2
    Recounted.made = 1000
    for _ in range(3):
        Recounted.made += 1
    last = Recounted.made + 0
    del Recounted.made
    return last, Counted.made, Recounted().made, found


@case
def a_class_may_change():
    class Changing(Plain):
        pass

    thing, found = Changing(), []
    Counted.made = 0
    for change in (
        lambda: None,
        lambda: setattr(Changing, "size", property(lambda _: 7, lambda *_: None)),
        lambda: delattr(Changing, "size"),
        lambda: setattr(Changing, "doubled", lambda _: "new"),
        lambda: setattr(thing, "doubled", lambda: "own"),
        lambda: delattr(thing, "doubled"),
        lambda: setattr(Changing, "__init__", lambda self: setattr(self, "size", 9)),
        lambda: setattr(Changing, "__getattribute__", lambda *_: str),
        lambda: setattr(thing, "__class__", Plain),
        lambda: setattr(thing, "__dict__", {"size": 4}),
    ):
        change()
        found += [(thing.size, thing.doubled(), Changing().size, Counted().label()) for _ in "ab"]
    return found, Changing, change.__qualname__


class Slotted:
    __slots__ = ("size",)


class Both(Slotted):
    pass


class Listed(list):
    pass


class Whole(int):
    pass


class Fault(Exception):
    pass


class Lenient:
    def __getattr__(self, name):
        return name

    @property
    def other(self):
        raise AttributeError


class Doubling:
    def __setattr__(self, name, value):
        super().__setattr__(name, value * 2)


class Lazy:
    @functools.cached_property
    def size(self):
        return 0.25


def size_of(thing):
    return thing.size


def other_of(thing):
    return thing.other


def grow(thing):
    thing.size = 1000
    for step in (1, 0.5, 0.25):
        before = [thing.size]
        thing.size += step
        thing.size += step
    thing.other = before
    return thing.size, thing.other


@case
def one_place_sees_every_kind_of_object():
    found = []
    for make in (Plain, Slotted, Both, Listed, Whole, Fault, Lenient, Doubling, Lazy) * 2 + (
        *(types.SimpleNamespace, threading.local, object, lambda: types.ModuleType("m")),
        *(lambda: type("Made", (), {}), lambda: lambda: 0, lambda: Cell(1), deque),
    ):
        thing = make()
        found += [attempt(each, thing) for each in (size_of, grow, size_of, other_of)]
        found += [attempt(delattr, thing, "size"), attempt(size_of, thing), attempt(grow, thing)]
        found.append([x for x in getattr(thing, "__dict__", ()) if x[0] != "_"])
    return found


@case
def instances_have_their_attributes_in_any_order_and_number():
    cls, found = type("Roomy", (), {}), []
    things = [cls() for _ in range(40)]
    for count, thing in enumerate(things):
        if count % 3:
            thing.size = count
        for number in range(count):
            setattr(thing, f"item{number}", number)
        thing.other = 0.5 * count
        thing.item27 = thing.item29 = thing.size = 300 + count
        found.append((thing.size, thing.other, thing.item27, thing.item29))
    return found, [list(copy.copy(thing).__dict__.items()) for thing in things]


@dataclass
class Job:
    size: float
    steps: list = field(default_factory=list)

    def __post_init__(self):
        self.left = self.size


class Shape(abc.ABC):
    def __init__(self):
        self.sides = 0

    @abc.abstractmethod
    def area(self): ...


class Single:
    def __new__(cls):
        return 5

    def __init__(self):
        raise AssertionError


class Chatty:
    def __init__(self):
        return 1


class Checked(Cell):
    def __new__(cls, row, column):
        return super().__new__(cls, abs(row), column)


@case
def classes_construct_as_they_say():
    made = [attempt(lambda cls: cls(), each) for each in (Shape, Single, Chatty, Job, Cell)]
    return Checked(-1, 2), replace(Job(1.0), size=2.0).left, Cell(column=1, row=2), made


@case
def a_number_that_is_shared_is_not_overwritten():
    thing, items, table = Plain(), [0.5, 1000], {"a": 0.5, "b": 1000}
    kept = []
    for step in (1, 2, 3):
        thing.size += step
        items[0], items[1] = items[0] + step, items[1] + step
        table["a"] += step
        table["b"] += step
        kept += [
            copy.copy(thing).__dict__,
            items[:],
            table.copy(),
            {thing.size},
            thing.__dict__.copy(),
        ]
        kept.append((thing.size, items[0], table["a"], pickle.loads(pickle.dumps(items))))
    for key, value in table.items():
        table[key] += 1
        kept.append(value)
    return kept


# Typed loops


@case
def a_typed_loop_sees_what_it_writes_under_another_name():
    first = second = Plain(1.0)
    grid = np.ones((3, 3))
    row, flipped, items = grid[1], grid.T[::-1], [1, 2, 3]
    same, total = items, 0
    for i in range(300):
        first.size = second.size * 1.01 + row[i % 3]
        flipped[i % 3, 1] = grid[1][0] * 0.5 + second.size / 7
        items[i % 3] = same[i % 2] * 3 % 1001 - i
        total += first.size * same[0] - row[2]
        if i == 200:
            first, items = Plain(2), items[:]
    return total, second.size, grid, items, same


@case
def a_typed_loop_outgrows_its_numbers():
    whole, real, narrow, found = 1, 1.0, np.ones(2, np.float32), []
    for i in range(90):
        whole = whole * 3 + i // 7
        real = real * 0.1 + narrow[0] * 0
        if i % 30 == 0:
            found.append((whole, real))
    return found, whole, real, i


@case
def a_typed_loop_may_divide_by_zero():
    total, found = 0.0, []
    for zero in (0, 0.0, False):
        try:
            for i in range(9):
                total += (i + 0.5) / (5 - i or zero) * 2
        except ZeroDivisionError as error:
            found.append((i, total, error))
    return found


@case
def c_functions_that_change_at_one_place():
    stack, seen = [3, 1, 2], []
    for function in (stack.count, stack.index, stack.append, abs, stack.pop, stack.copy, len):
        seen.append(attempt(lambda: function(1)))  # noqa: B023
    return seen, stack


@case
def methods_that_cython_wrote():
    rng = np.random.default_rng(1)
    return [rng.exponential(2.0) + rng.integers(1, high=9) for _ in range(3)]


@case
def a_module_whose_attribute_comes_and_goes():
    module, seen = types.ModuleType("settings"), []
    for step in range(40):
        setattr(module, f"other_{step}", step)
        if step % 3:
            module.rate = step * 1.5
        elif step:
            del module.rate
        try:
            seen.append(module.rate)
        except AttributeError:
            seen.append(None)
    return seen


@case
def text_and_classes_of_anything():
    values = -7, 2**70, True, 1.5, np.float64(2), Grade.LOW, None, "a", Cell(1)
    kinds = int, float, (str, tuple), int | None
    told = [(str(x), isinstance(x, kind)) for x in values for kind in kinds]
    return told, attempt(lambda: isinstance(1, 2)), attempt(lambda: str(b"a", "ascii"))


@case
def every_operator_on_objects():
    a, b, found = np.array([[6, 7], [8, 9]]), np.array([[1, 2], [3, 1]]), []
    found += [a + b, a - b, a * b, a / b, a // b, a % b, a**b, a << b, a >> b, a | b, a ^ b]
    found += [a & b, a @ b]
    same = a
    a += b
    a *= b
    a -= b
    a **= b
    a //= b
    a <<= b
    a |= b
    a ^= b + 4
    a >>= b
    a &= 1023
    a %= b + 100
    a @= b
    c = a * 1.0
    c /= b
    return repr(found), repr(c), a is same


@case
def work_and_set_of_other_owners():
    owner = types.SimpleNamespace(work=lambda x: x + 1, set=lambda x: [x])
    return owner.work(1.5), owner.work(2), owner.set("a"), owner.set(1.5)


@case
def caught_errors_are_let_go_of_in_a_loop():
    table, before = {}, sys.getallocatedblocks()
    for key in range(2000):
        try:
            table[key]
        except KeyError:
            continue
    return sys.getallocatedblocks() - before < 1000


@dataclass
class Bid:
    price: float
    size: int = 1


class Fickle:
    __match_args__ = ("first", "first", 3)
    first = 1

    @property
    def broken(self):
        raise ValueError("broken")


def shape_of(subject):
    match subject:
        case Cell(0, column) | Bid(column, size=0):
            return "edge", column
        case [] | {"kind": "none"}:
            return "empty"
        case [only]:
            return "one", only
        case [[first, *_], *middle, Bid(price=price) as bid] if price > first:
            return "nested", first, middle, bid
        case [*_, None]:
            return "open"
        case (first, *rest):
            return "many", first, rest
        case {"kind": str(kind), **others}:
            return kind, others
        case {"size": size, 1: one}:
            return size, one
        case int() | float() as number if number > 2:
            return "large"
        case Plain(missing=_) | Plain(size=1.5):
            return "plain"
    return "other"


@case
def patterns_of_every_kind():
    sequences = [], (), [1], [[1, 2], 5, 6, Bid(3)], ([9], Bid(3)), [1, None], deque([1, 2, 3])
    mappings = {"kind": "none"}, {"kind": "a", 2: 3}, {"size": 1, 1: 2}, defaultdict(int), {}
    others = Cell(0, 4), Cell(1), Bid(2.5, 0), Bid(1), 3, 2.5, True, "ab", b"a", range(2), Plain()
    return [shape_of(each) for each in (*sequences, *mappings, *others, np.zeros(2), None)]


@case
def patterns_that_are_mistakes():
    def match_as(cls, subject, how):
        match how, subject:
            case 1, cls(a):
                return a
            case 2, cls(a, b):
                return a, b
            case 3, cls(a, first=b):
                return a, b
            case 4, cls(broken=a):
                return a

    pairs = (Fickle, Fickle()), (Plain, Plain()), (len, 1), (int, 1), (Bid, Bid(1))
    return [[attempt(match_as, *pair, how) for how in range(5)] for pair in pairs[::-1]]


@case
def a_pattern_that_fails_binds_nothing():
    first = second = "before"
    match [1, 2, 3]:
        case [first, 5, second]:
            pass
    seen = [first, second]
    match [1, 2]:
        case [first, second] if first > second:
            pass
    return seen, first, second, (lambda: first)()


@case
def displays_with_stars_or_many_items():
    a, n = [1, 2], 3
    many = [n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, *a, n, n, n, n, n, n, n, n, n, n, n, 1]
    wide = {0: n, 1: n, 2: n, 3: n, 4: n, 5: n, 6: n, 7: n, 8: n, 9: n, 10: n, 11: n, 12: n, 13: n}
    wider = {**wide, 0: a, 1: 1, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1, 7: 1, 8: 1, 9: 1, 20: 1, 21: 1,
             22: 1, 23: 1, 24: 1, 25: 1, 26: 1, **OrderedDict(a=1)}  # fmt: skip
    mistakes = attempt(lambda: [*n]), attempt(lambda: {**a}), attempt(lambda: (1, *None))
    return many, wider, (*a, a.append(5), *a), [*"ab", *{1: 2}], mistakes


MADE = []


@dataclass
class Parcel:
    rate: ClassVar[float] = 2.5
    weight: float
    label: str = "plain"
    stops: list = field(default_factory=list)
    _: KW_ONLY
    serial: int = field(default_factory=lambda: MADE.append(len(MADE)) or len(MADE))
    unset: int = field(init=False)
    kept_by_class: int = field(init=False, default=3)
    scans: deque = field(init=False, default_factory=deque)


@dataclass(slots=True)
class Crated:
    self: float
    tries: int = field(init=False, default=7)

    def __post_init__(this):
        this.self = 1 / this.self


@dataclass(frozen=True)
class Spot:
    east: float
    north: float = 1e300

    def __post_init__(self):
        object.__setattr__(self, "far", self.east > 1)


class CheckedParcel(Parcel):
    def __setattr__(self, name, value):
        MADE.append(name)
        super().__setattr__(name, value)


class Doubled(Parcel):
    weight = property(lambda self: self.half * 2, lambda self, x: setattr(self, "half", x / 2))


@dataclass
class Primed:
    size: int
    scale: InitVar[int] = 2

    def __post_init__(self, scale):
        self.size *= scale


@dataclass
class Handmade:
    size: int

    def __init__(self, size):
        self.size = size + 1


@dataclass
class Refusing:
    items: list = field(default_factory=lambda: 1 / 0)


@case
def making_dataclasses():
    MADE.clear()
    made = []
    for cls in (Parcel, CheckedParcel, Doubled, Parcel):
        made += [cls(1.5), cls(np.int64(2), "x", [1], serial=2**70), cls(label=None, weight=1e300)]
        made.append(cls(**{"stops": (), "weight": np.float64(3)}))
    made += [Spot(2), Spot(north=math.nan, east=0.5), Primed(2), Primed(2, 5), Handmade(1)]
    mistakes = [
        attempt(lambda: Parcel()),
        attempt(lambda: Parcel(1, 2, 3, 4)),
        attempt(lambda: Parcel(1, weight=2)),
        attempt(lambda: Parcel(1, unset=2)),
        attempt(lambda: Crated(0)),
        attempt(lambda: Refusing()),
    ]
    are_apart = made[0].stops is not made[2].stops
    return [vars(each) for each in made], Crated(4), Crated(self=2), mistakes, are_apart, MADE[:]


@case
def a_dataclass_whose_defaults_change():
    found, usual = [], Spot.__init__.__defaults__
    for defaults in (usual, (1, 2), usual):
        Spot.__init__.__defaults__ = defaults
        found.append(Spot(0))
    return found


@dataclass(order=True)
class Due:
    time: object
    rank: object = 0
    note: object = field(default=None, compare=False)


class Overdue(Due):
    pass


@case
def ordering_dataclasses():
    keys = 1, 1.0, -0.0, 0, 2**53 + 1, 2.0**53, math.nan, np.float64(1), True, None, "a"
    keys += (), (1, 2), (1, 2.5), (1,), (1, "a"), (1, math.nan)
    dues = [Due(time, rank) for time in keys for rank in (0, 0.5)]
    incomplete = Due(7)
    del incomplete.time
    dues += [Overdue(0), Due(1, None), incomplete, 5]
    tests = lambda a, b: a < b, lambda a, b: a >= b, lambda a, b: a <= b, lambda a, b: a == b
    found = [attempt(test, a, b) for test in tests for a in dues[::3] for b in dues]
    heap = [Due(-n % 5, n % 2, n) for n in range(20)]
    heapq.heapify(heap)
    usual, Due.__lt__ = Due.__lt__, lambda a, b: a.note > b.note
    latest = min(heap)
    Due.__lt__ = usual
    return found, heap, latest


@case
def ordering_tuples():
    items = 1, 1.0, 2, 2**53 + 1, 2.0**53, math.nan, np.float64(1.5), None, (1,)
    tuples = [(), *((a,) for a in items), *((1, b) for b in items)]
    tests = lambda a, b: 1 if a < b else 0, lambda a, b: 1 if a >= b else 0
    return [attempt(test, a, b) for test in tests for a in tuples for b in tuples]


INTERNED_FIRST = sys.intern(" ".join(("no", "bed")))
NO_BED = "no bed"


class Gate:
    def __init__(self):
        self.log = []

    def __enter__(self):
        self.log.append("in")
        return self

    def __exit__(self, kind, error, traceback):
        self.log.append(kind)
        return kind is ZeroDivisionError

    @functools.cached_property
    def width(self):
        self.log.append("measured")
        return 2.5

    @property
    def last(self):
        return self.log[-1]

    @last.setter
    def last(self, value):
        self.log[-1] = 1 / value


@case
def a_text_is_the_object_that_python_has():
    answer = "no bed"
    return answer is NO_BED, answer is INTERNED_FIRST, 1 if INTERNED_FIRST == "no bed" else 0


@case
def methods_that_python_calls():
    with Gate() as gate:
        gate.last = gate.width + gate.width
        gate.last = 0
    return gate.log


class Renaming(type):
    __match_args__ = property(lambda cls: ("second",))


class Renamed(metaclass=Renaming):
    __match_args__ = ("first",)
    first, second = 1, 2


@case
def a_metaclass_may_name_the_parts_of_a_pattern():
    match Renamed():
        case Renamed(part):
            return part


def noted(log, name, count):
    try:
        for number in range(count):
            log.append((name, number))
            yield number
    finally:
        log.append((name, "closed"))


@case
def a_zip_takes_and_drops_its_sources_in_order():
    log = []
    for a, b, c in zip(noted(log, "a", 5), [1.5, 2.5], noted(log, "c", 5)):  # noqa: B905
        log.append((a, b, c))
    else:
        log.append("exhausted")
    for a, (b, c) in zip(noted(log, "d", 5), ["xy"] * 3):  # noqa: B905
        log.append((a, b, c))
        break
    log.append("after")
    twice = iter(range(5))
    pairs = [(a, b) for a, b in zip(twice, twice)]  # noqa: B905
    return log, pairs, attempt(lambda: [a for a, _ in zip([1], 2)])  # noqa: B905


@case
def an_enumeration_counts_whatever_its_body_assigns():
    seen, items, crate = [], [(1, 2), (3, 4), (5,)], Plain()
    for i, item in enumerate(items, start=2**60 - 2):
        seen.append((i, item))
        i = None
    for i, i in enumerate("ab", -1):
        seen.append(i)
    for crate.size, _ in enumerate(items):
        items.pop()
    try:
        for i, (a, b) in enumerate([(1, 2), (3,)]):
            seen.append([(j, k, i) for j, row in enumerate([[a], [b]]) for k in enumerate(row)])
    except ValueError as error:
        seen.append((i, error))
    return seen, crate.size, min(i - x for i, x in enumerate([4, 9, 1]))


class Shelf(dict):
    def items(self):
        return ["ab", (1, 2), "abc"]


def through_entries(table, meddle):
    seen = []
    try:
        for key, value in table.items():
            seen.append((key, value))
            meddle(table, key)
    except (RuntimeError, ValueError, AttributeError) as error:
        seen.append(error)
    return seen, attempt(lambda: [[each] for each in table.values()])


@case
def a_loop_through_a_dict_sees_its_changes():
    def moved(table, key):
        table[key * 2] = table.pop(key)

    def tables():
        plain = {"a": 1, "b": [2], "c": 2.5}
        yield from (plain, defaultdict(int, plain), OrderedDict(plain), Counter(plain), {})
        yield from (Shelf(plain), vars(Plain()), None)

    changes = (lambda table, key: None, lambda table, key: table.update(c=key), moved)
    changes += (lambda table, key: table.clear(),)
    return [attempt(through_entries, each, change) for change in changes for each in tables()]


@case
def extremes_and_sums_of_sequences():
    nan, large = math.nan, 2**60 - 1
    lists = [[1, 1.0], [1.0, 1], [], [0.0, -0.0], [-0.0], [nan, 1], [1, nan], [None, None], "ba"]
    lists += [[(1, 2), (1, 1.5), (1,)], [(1, None), (1, None)], [(), 1], [True, 0], [1e-30, 0]]
    lists += [[large] * 20, [0.1] * 10, [1e16, 1.0, -1e16], [math.inf, -math.inf], [0.1, 1, 0.2]]
    lists += [[2**53 + 1, 2.0**53], [np.float64(2), 2], (3, 1, 2), [1e-18, -0.99e-18], {2, 1}]
    found = [(attempt(min, x), attempt(max, x), attempt(sum, x)) for x in lists]
    return found, min(3, 1.0, 1), max(np.int64(3), 3, 2), attempt(max), attempt(min, 1)


@case
def rounding_to_places():
    numbers = [2.675, 0.5, 1.5, -2.5, -0.001, 1e15 + 0.5, 1e18, math.inf, 0.285, 1.005, 5e-5, 7]
    for size in range(1, 400):
        numbers += [math.sin(size) * 1.1**size * 1e-4, size / 8, size * 0.005]
    wrong = attempt(round, 1.5, 1.0), attempt(round), round(1.5, None), round(np.float64(2.5))
    places = (0, 1, 2, 3, 7, 11, 12, -1)
    return [(attempt(round, x), [round(x, n) for n in places]) for x in numbers], wrong


@case
def arithmetic_on_objects_keeps_signs_and_errors():
    sides = (0.0, -0.0, 0, -(2**70), 1e-300, True, "a", [1], None)
    operations = (lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b)
    return [attempt(each, a, b) for each in operations for a in sides for b in sides]


class Spent:
    def __iter__(self):
        raise StopIteration

    values = __iter__


@case
def a_generator_expression_begins_its_source_at_once():
    table, members, spent = {1: 1}, {1, 2}, Spent()
    return (
        attempt(lambda: sorted((x for x in range(12)), reverse=bool(table))),
        attempt(lambda: next((x for _, x in enumerate(table)), table.pop(1))),
        attempt(lambda: sum((x for x in members), start=members.pop())),
        attempt(lambda: sum(x for x in spent)),
        attempt(lambda: sum(x for x in spent.values())),
        attempt(lambda: max(x for _, x in enumerate(spent))),
    )


def blamed_line(function, argument):
    try:
        function(argument)
    except (TypeError, ValueError) as error:
        return traceback.extract_tb(error.__traceback__)[-1].lineno


# fmt: off
def enumerated(items):
    return [
        a + b
        for _, (
            a, b
        ) in enumerate(items)
    ]


def counted_to(stop):
    return sum(
        number
        for _, number in enumerate(
            range(stop)
        )
    )
# fmt: on


@case
def a_loop_of_several_lines_blames_the_right_one():
    return [blamed_line(enumerated, x) for x in (None, [(1,)])], blamed_line(counted_to, 1.5)


class Emptying:
    def __init__(self):
        self.members = {1, 2}

    @property
    def taken(self):
        return self.members.pop()


@case
def a_property_may_change_a_generator_expressions_source():
    box = Emptying()
    return "it begins before the property runs", attempt(
        lambda: sum((x for x in box.members), box.taken)
    )
