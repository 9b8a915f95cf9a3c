"""Exponential and normal variates, by Marsaglia and Tsang's ziggurat method."""

from libc.math cimport M_PI, erfc, exp, log, log1p, sqrt

from cimba._engine._hints cimport unlikely

cdef enum:
    LAYERS = 256


# Strips of equal area that cover a falling density. Strip 1 is at the top, and the last lies on
# strip 0, which stands for the base and the tail together. A point is an integer across a strip.
cdef struct Ziggurat:
    double[LAYERS] step  # the distance between points
    int64_t[LAYERS] inside  # the points before this one are under the strip above
    double[LAYERS] floor  # the density at the strip's outer edge; 1 for strip 0

cdef Ziggurat exponential, normal
# Where the tails must start, for 256 strips to end at the peak.
cdef double EXPONENTIAL_TAIL = 7.69711747013104972, NORMAL_TAIL = 3.6541528853610088


cdef inline double density(bint is_normal, double x) noexcept:
    return exp(-0.5 * x * x if is_normal else -x)


cdef void stack(Ziggurat* strips, bint is_normal, double edge, double tail, double points) noexcept:
    cdef double inner, height = density(is_normal, edge), area = edge * height + tail
    cdef int strip
    strips.step[0], strips.floor[0] = area / height / points, 1
    strips.inside[0] = <int64_t>(edge / strips.step[0])
    for strip in range(LAYERS - 1, 0, -1):
        strips.step[strip], strips.floor[strip] = edge / points, height
        height += area / edge
        inner = 0 if strip == 1 else sqrt(-2 * log(height)) if is_normal else -log(height)
        strips.inside[strip], edge = <int64_t>(inner / edge * points), inner


stack(&exponential, False, EXPONENTIAL_TAIL, exp(-EXPONENTIAL_TAIL), 2.0**53)
stack(&normal, True, NORMAL_TAIL, sqrt(M_PI / 2) * erfc(NORMAL_TAIL / sqrt(2)), 2.0**52)


cdef inline bint is_under(Ziggurat* strips, int strip, double curve, double unit) noexcept:
    return strips.floor[strip] + unit * (strips.floor[strip - 1] - strips.floor[strip]) < curve


cdef void fill_exponentials(SmallFastState* shared, double* draws, int count) noexcept:
    cdef SmallFastState state = shared[0]  # a copy can stay in registers
    cdef double* end = draws + count
    cdef uint64_t word
    cdef int64_t point
    cdef int strip
    while draws != end:
        word = next_word(&state)
        strip, point = word >> 3 & 255, word >> 11
        draws[0] = point * exponential.step[strip]
        if unlikely(point >= exponential.inside[strip]):
            if strip == 0:
                draws[0] = EXPONENTIAL_TAIL - log1p(-next_unit(&state))
            elif not is_under(&exponential, strip, density(False, draws[0]), next_unit(&state)):
                continue
        draws += 1
    shared[0] = state


cdef inline double normal_tail(SmallFastState* state) noexcept:
    cdef double beyond
    while True:
        beyond = -log1p(-next_unit(state)) / NORMAL_TAIL
        if -2 * log1p(-next_unit(state)) > beyond * beyond:
            return NORMAL_TAIL + beyond


cdef double[2] SIGNS = [1, -1]  # a branch would be mispredicted every other time


cdef void fill_normals(SmallFastState* shared, double* draws, int count) noexcept:
    cdef SmallFastState state = shared[0]
    cdef double* end = draws + count
    cdef uint64_t word
    cdef int64_t point
    cdef int strip
    while draws != end:
        word = next_word(&state)
        strip, point = word & 255, word << 3 >> 12
        draws[0] = point * normal.step[strip] * SIGNS[word >> 8 & 1]
        if unlikely(point >= normal.inside[strip]):
            if strip == 0:
                draws[0] = normal_tail(&state) * SIGNS[point >> 8 & 1]
            elif not is_under(&normal, strip, density(True, draws[0]), next_unit(&state)):
                continue
        draws += 1
    shared[0] = state
