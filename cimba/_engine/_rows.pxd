# A history's rows of (time, level), packed without loss. Fresh memory is a tenth of a busy model's
# time, so most rows are one word: the changes, since the row before, in the level and in the bits
# of the time. The rest are two: the level with a set low bit, and the time.

from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from cimba._engine._hints cimport likely


cdef enum:
    LEAST_GAP = 1 << 9  # a narrow row below this has the time of the one before it


cdef struct RowReader:
    uint64_t* next
    uint64_t time_bits  # these two are of the row before `next`
    int64_t level


cdef inline uint64_t bits_of(double time) noexcept:
    cdef uint64_t bits = 0
    memcpy(&bits, &time, 8)
    return bits


cdef inline double time_of(RowReader* row) noexcept:
    cdef double time = 0
    memcpy(&time, &row.time_bits, 8)
    return time


cdef inline bint is_narrow(uint64_t gap, int64_t change) noexcept:
    return <int64_t>(gap << 9) >> 9 == <int64_t>gap and <int8_t>change == change


cdef inline uint64_t narrow_row(uint64_t gap, int64_t change) noexcept:
    return (gap << 9) + (<uint64_t><uint8_t>change << 1)


cdef inline void write_wide_row(uint64_t* words, uint64_t time_bits, int64_t level) noexcept:
    words[0], words[1] = <uint64_t>level << 1 | 1, time_bits


cdef inline bint is_wide(uint64_t word) noexcept:
    return word & 1


cdef inline int64_t gap_in(uint64_t narrow) noexcept:
    return <int64_t>narrow >> 9


cdef inline int64_t change_in(uint64_t narrow) noexcept:
    return <int8_t>(narrow >> 1)


cdef inline void read_row(RowReader* row) noexcept:
    cdef uint64_t word = row.next[0]
    if likely(not is_wide(word)):
        row.time_bits += gap_in(word)
        row.level += change_in(word)
        row.next += 1
    else:
        row.level, row.time_bits = word >> 1, row.next[1]
        row.next += 2
