"""Tells when the clock's rounding has changed a trial's results."""

cimport cython
from libc.math cimport INFINITY, fmod, frexp, ldexp, nextafter

from cimba._engine import _mistakes


cdef double MOST_DRIFT = 1e-3  # as shares of the time that has passed
cdef double MOST_BLUR = 1e-2
cdef Py_ssize_t MOST_SWALLOWED = 200
cdef double MOST_BIAS = 1e-2  # as a share of an entity's busy time
cdef double FEWEST_USES = 10
cdef double MOST_BY_CHANCE = 30  # steps, by which unbiased draws may drift


cdef double step_at(double now) noexcept:
    return nextafter(fabs(now), INFINITY) - fabs(now)


cdef bint is_residue(double delay) noexcept:
    # What is left when nearly equal numbers are subtracted has few binary digits.
    cdef int exponent = 0
    return fmod(ldexp(frexp(delay, &exponent), 37), 1) == 0


cdef bint is_written(double delay) except -1:
    # Whether it has so few decimal digits that it is a constant, and not a draw.
    return delay > 1e-300 and float("%.7g" % delay) == delay


def spoilt_use(Rounding rounding not None, double now, double delay, double busy):
    """The error if a holder's short delay spoils its entity's `busy` time so far; else None.

    A short delay that only breaks ties is harmless, since longer ones make up that time.
    """
    if not FEWEST_USES * delay <= busy <= 2 * rounding.asked:
        return None
    cdef double error = (now + delay) - now - delay, step = step_at(now)
    is_biased = fabs(rounding.drift) > max(MOST_BY_CHANCE * step, MOST_BIAS * rounding.asked)
    if is_biased or fabs(error) > MOST_BIAS * delay and is_written(delay):
        return _mistakes.rounded_delay(delay, now, step, None)
    return None


@cython.final
cdef class Rounding:
    cdef object add(self, double now, double delay, object body):
        cdef double moved = (now + delay) - now
        cdef double error = moved - delay
        self.asked, self.drift = self.asked + delay, self.drift + error
        self.blur += fabs(error)
        if fabs(error) > self.worst_error:
            self.worst_error, self.worst_delay, self.worst_time = fabs(error), delay, now
            self.worst_place = None if body is None else _mistakes.running_at(body)
        if moved:
            self.resolved += moved >= 8 * step_at(now)
            return None
        self.swallowed += not is_residue(delay)
        # A tail that reaches below the clock's step also has many draws a little above it.
        if is_written(delay) or self.swallowed > MOST_SWALLOWED + 100 * self.resolved:
            return _mistakes.rounded_delay(delay, now, step_at(now), None)
        return None

    cdef object verdict(self, double elapsed):
        cdef double whole = max(elapsed, self.asked)
        if fabs(self.drift) <= MOST_DRIFT * whole and self.blur <= MOST_BLUR * whole:
            return None
        step = step_at(self.worst_time)
        return _mistakes.rounded_delay(self.worst_delay, self.worst_time, step, self.worst_place)
