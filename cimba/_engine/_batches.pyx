"""Which items of a store make a batch."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t

from cimba._engine._arguments cimport as_integer
from cimba._core cimport Process, Request
from cimba._engine._lines cimport check_function
from cimba._engine._stocks cimport FIRST, Order
from cimba._engine._values cimport box_owned

from cimba._engine import _mistakes


cdef object take_batch(Stock stock, least, most, by, key, double timeout):
    cdef BatchOrder batch = BatchOrder.__new__(BatchOrder)
    check_function(by, "by")
    check_function(key, "key")
    batch.least, batch.most, batch.by, batch.key = least, most, by, key
    if by is None and (callable(least) or callable(most)):
        raise TypeError("a batch's size may be a function only of its group, so it needs by=")
    if not callable(least):
        batch.sizes(stock, least, None if callable(most) else most, timeout)
    batch.timeout, batch.ready_after = timeout, -1
    return stock.await_order(batch, timeout)


@cython.final
cdef class BatchOrder(Order):
    cdef object least, most, by, key
    cdef double timeout
    # How many items each group has, at most. Others may have taken some meanwhile, so it is a
    # reason to look and no more. None until it has looked.
    cdef dict counts
    # How many items had ever left the store when it last found a batch; -1 if it found none. More
    # items cannot spoil a batch, so puts at the same instant need no new look.
    cdef int64_t ready_after

    cdef (int64_t, int64_t) sizes(self, Stock stock, least, most, double timeout) except *:
        cdef int64_t low = as_integer(least, "least"), high = low
        if most is not None:
            high = INT64_MAX if most == INFINITY else as_integer(most, "most")
        if not 1 <= low <= high:
            raise ValueError(f"a batch needs 1 <= least <= most, not {least!r} and {most!r}")
        if stock.nominal == 0 and stock.record.excess is None and stock.maximum == INT64_MAX:
            raise ValueError(
                f"{stock.name} has a capacity of 0, so it never holds a batch: items that wait to "
                "be put do not count. Give it a capacity, or take() them one by one"
            )
        stock.check_size(low if timeout == INFINITY else 1)
        return low, high

    cdef (int64_t, int64_t) sizes_for(self, Stock stock, group, Process asker) except *:
        least, most = self.least, self.most
        if callable(least):
            least = stock.ask_each(least, [group], asker)[0]
        if callable(most):
            most = stock.ask_each(most, [group], asker)[0]
        return self.sizes(stock, least, most, self.timeout)

    cdef dict groups_in(self, Stock stock, list items, Process asker):
        # The indices of each group's items.
        if self.by is None:
            return {None: list(range(len(items)))}
        cdef dict groups = {}
        for index, group in enumerate(stock.ask_each(self.by, items, asker)):
            try:
                members = groups.get(group)
            except TypeError:
                raise TypeError(f"by= must give a hashable value, not {group!r}") from None
            if members is None:
                groups[group] = [index]
            else:
                (<list>members).append(index)
        return groups

    cdef list full_groups(self, Stock stock, list items, Process asker, bint with_any, dict fresh):
        # (indices, the most to take) for each group that makes a batch; else for all, `with_any`.
        # Unless `fresh` is None, no group may make one without its items there.
        cdef list full = [], short = []
        cdef int64_t least, most
        groups = self.groups_in(stock, items, asker)
        self.counts = {}
        for group, indices in groups.items():
            least, most = self.sizes_for(stock, group, asker)
            self.counts[group] = len(indices)
            if fresh is not None and len(indices) - len(fresh.get(group, ())) >= least:
                stock.trial.abort(_mistakes.changed_batch(stock.name, asker.body))
            (full if len(indices) >= least else short).append((indices, most))
        return short if with_any and not full else full

    cdef dict fresh_groups(self, Stock stock, Process asker):
        # Of the items that have come since it last found no batch; None if that may be all.
        cdef Request request = asker.request
        if self.by is None or request is None or request.item is not self or not request.moved:
            return None
        cdef int64_t newest = stock.arrivals - request.moved
        if newest >= stock.record.level:
            return None
        return self.groups_in(stock, stock.items(newest), asker) if newest else {}

    def audit(self, Stock stock, Process asker):
        if (fresh := self.fresh_groups(stock, asker)) is not None:
            self.full_groups(stock, stock.items(INT64_MAX), asker, False, fresh)

    cdef bint is_ready(self, Stock stock, Process asker, int64_t newest) except -1:
        if self.by is None:
            return stock.record.level >= self.sizes_for(stock, None, asker)[0]
        cdef int64_t gone = stock.arrivals - stock.record.level
        if self.ready_after == gone:
            return True
        if self.counts is not None and newest < stock.record.level:
            if not self.may_be_ready(stock, stock.items(newest), asker):
                return False
        if self.full_groups(stock, stock.items(INT64_MAX), asker, False, None):
            self.ready_after = gone
        return self.ready_after == gone

    cdef bint may_be_ready(self, Stock stock, list arrivals, Process asker) except -1:
        cdef bint is_possible = False
        for group, indices in self.groups_in(stock, arrivals, asker).items():
            self.counts[group] = count = self.counts.get(group, 0) + len(indices)
            is_possible |= count >= self.sizes_for(stock, group, asker)[0]
        return is_possible

    cdef list fill(self, Stock stock, bint with_any):
        cdef Process asker = stock.trial.current
        cdef int64_t least, most
        self.ready_after = -1
        if self.by is None:
            least, most = self.sizes_for(stock, None, asker)
            if stock.record.level < (1 if with_any else least):
                return []
            if self.key is None:
                most = min(most, stock.record.level)
                return [box_owned(stock.remove(FIRST)) for _ in range(most)]
        cdef list items = stock.items(INT64_MAX)
        fresh = self.fresh_groups(stock, asker)
        cdef list groups = self.full_groups(stock, items, asker, with_any, fresh)
        if not groups:
            return []
        cdef list chosen = self.first_batch(stock, items, groups)
        for index in sorted(chosen, reverse=True):  # so that those before it keep their indices
            box_owned(stock.remove(stock.place_at(index)))
        return [items[index] for index in chosen]

    cdef list first_batch(self, Stock stock, list items, list groups):
        if self.key is None:
            indices, most = groups[0]
            return indices[:most]
        cdef dict group_of = {index: group for group in groups for index in group[0]}
        cdef list candidates = sorted(group_of)
        order = stock.sorted_by(self.key, [items[each] for each in candidates], stock.trial.current)
        candidates = [candidates[each] for each in order]
        first = group_of[candidates[0]]
        return [index for index in candidates if group_of[index] is first][: first[1]]
