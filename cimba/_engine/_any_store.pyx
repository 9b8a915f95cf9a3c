"""Taking from whichever of several stores first has an item."""

cimport cython
from cpython.ref cimport PyObject

from cimba._engine._arguments cimport as_timeout
from cimba._engine._claims cimport Claimant
from cimba._core cimport TAKE_ANY, TIMEOUT, WAITING, Request, Trial, active, outcome
from cimba._heap cimport heap_top
from cimba._engine._lines cimport Host, head_of
from cimba._engine._stocks cimport FIRST, Stock
from cimba._engine._stores cimport take_at_once
from cimba._engine._values cimport Value, box_owned, reference, retain

from collections.abc import Set


@cython.final
cdef class AnyStore(Claimant):
    cdef list stocks

    cdef int serve_hosts(self) except -1:
        for stock in self.stocks:
            (<Stock>stock).serve()
        return 0

    cdef int accept(self, Host host, object item) except -1:
        self.complete(head_of(&self.line), (host, item))
        return self.leave_lines(host)

    cdef Value take_turn(self) except 0:
        cdef Request claim
        cdef Stock stock
        result = WAITING
        for claim in self.claims:
            stock = <Stock>claim.facility
            is_first = heap_top(&stock.getters.waiting) == &claim.place
            if stock.record.level and is_first and stock.pickers.called == NULL:
                result = stock, box_owned(stock.remove(FIRST))
                self.leave(<PyObject*>self.trial.current.request, True)
                self.leave_lines(stock)
                break
        return retain(reference(<PyObject*>result))


cdef list stocks_in(object stores):
    if isinstance(stores, (Set, Stock)):
        raise TypeError("give the stores in a list, whose order is always the same")
    cdef list stocks = list(stores)
    for stock in stocks:
        if not isinstance(stock, Stock):
            raise TypeError(f"only a Store or a PQueue can be taken from, not {stock!r}")
        (<Stock>stock).trial.check_running()
    if not stocks:
        raise ValueError("take_any() needs at least one store")
    return stocks


def take_any(stores, *, timeout=None):
    """Wait for an item in any Store or PQueue of a list, and take it. Gives (store, item).

    If several have one, the earliest in the list gives its first. With no item the store is None,
    and the item is TIMEOUT after a timeout, or else None. The call counts once in
    `get_line.waits()`: in the line that serves it, and else in the first.
    """
    cdef Trial trial = active()
    cdef double patience = as_timeout(timeout)
    cdef list stocks = stocks_in(stores)
    cdef Stock stock
    cdef Value item = 0
    for stock in stocks:
        if take_at_once(<PyObject*>stock, &item):
            result = stock, box_owned(item)
            stock.serve_if_awaited()
            return trial.done(result)
    if patience == 0:
        stock = stocks[0]
        stock.refuse_at_once(&stock.getters)
        return trial.done(outcome(TAKE_ANY, TIMEOUT, True))
    cdef AnyStore taker = AnyStore.__new__(AnyStore)
    taker.trial, taker.stocks = trial, list(dict.fromkeys(stocks))
    taker.enqueue(&taker.line, TAKE_ANY, patience)
    for stock in taker.stocks:
        taker.add_claim(stock, &stock.getters, 1)
    taker.serve_hosts()
    return WAITING
