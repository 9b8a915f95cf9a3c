"""Gathers entities into the stations that a replay shows, so that a large model stays readable."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from cimba._log.format import LoggedEntity

FEW = 24  # with more stations than this, those of one component are drawn as one
MOST_STATIONS = 160
_INDEX = re.compile(r"(?<=\[)[^\[\]]*(?=\])|(?<![^\W_])\d+|\d+$")


@dataclass
class FloorStation:
    members: list[int]  # entities of one kind
    name: str
    store: int = 0  # the one that feeds it alone, and is drawn as its line


def stations(
    entities: Sequence[LoggedEntity],
    shown: Sequence[int],
    feeds: Mapping[int, set[int]],
    unused: Collection[int],
) -> list[FloorStation]:
    """`feeds` has, by resource, the stores from which its work comes."""
    parts = {number: _INDEX.findall(entities[number].name) for number in shown}

    def pattern(number: int) -> Hashable:
        return entities[number].kind, _INDEX.sub("*", entities[number].name)

    def by_feed(number: int) -> Hashable:
        if number in unused and len(shown) > FEW:
            return pattern(number)
        return (pattern(number), frozenset(feeds[number])) if feeds.get(number) else number

    def by_parent(number: int) -> Hashable:
        is_nested = len(parts[number]) > 1
        return (pattern(number), *parts[number][:-1]) if is_nested else by_feed(number)

    attempts = (by_feed, FEW), (by_parent, MOST_STATIONS), (pattern, MOST_STATIONS)
    for key, most in attempts:
        if len(found := _with_lines(_gathered(entities, shown, key), feeds)) <= most:
            return found
    rest = [each for x in found[MOST_STATIONS:] for each in (*x.members, x.store) if each]
    others = _gathered(entities, rest, lambda number: entities[number].kind)
    for each in others:
        each.name = f"{len(each.members):,} other {entities[each.members[0]].kind}s"
    return found[:MOST_STATIONS] + others


def _gathered(
    entities: Sequence[LoggedEntity], shown: Sequence[int], key: Callable[[int], Hashable]
) -> list[FloorStation]:
    groups = defaultdict(list)
    for number in shown:
        groups[key(number)].append(number)
    return [
        FloorStation(own, _common_name([entities[x].name for x in own])) for own in groups.values()
    ]


def _with_lines(found: list[FloorStation], feeds: Mapping[int, set[int]]) -> list[FloorStation]:
    """A store that feeds one station, and is its only feed, becomes that station's line."""
    sources = [set().union(*(feeds.get(x, ()) for x in each.members)) for each in found]
    alone = {each.members[0] for each in found if len(each.members) == 1}
    fed = defaultdict(list)
    for station, stores in zip(found, sources, strict=True):
        if len(stores) == 1:
            fed[min(stores)].append(station)
    lines = {store for store, its_own in fed.items() if len(its_own) == 1} & alone
    lines -= {store for stores in sources if len(stores) > 1 for store in stores}
    for store in lines:
        fed[store][0].store = store
    return [each for each in found if each.members[0] not in lines]


def _common_name(names: list[str]) -> str:
    """Such as tools[4-7].machine, with a star where the indexes are no run of numbers."""
    indexes = iter(zip(*map(_INDEX.findall, names), strict=False))

    def summed_up(match: re.Match[str]) -> str:
        if len(distinct := set(next(indexes, ()))) == 1:
            return match[0]
        numbers = sorted(int(each) for each in distinct if each.isdecimal())
        is_run = len(numbers) == len(distinct) > 0 and numbers[-1] - numbers[0] < len(numbers)
        return f"{numbers[0]}\N{EN DASH}{numbers[-1]}" if is_run else "*"

    return _INDEX.sub(summed_up, names[0])
