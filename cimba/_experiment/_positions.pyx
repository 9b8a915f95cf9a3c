"""Saves, swaps and sets the positions of cimba's streams and of NumPy's Mersenne twisters."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport uint32_t, uint64_t
from numpy.random cimport bitgen_t

from cimba._engine._variates cimport SmallFastState
from cimba.random cimport (
    GOLDEN_GAMMA, Stream, exchange_streams_in_use, main_stream, mixed, named_origin, named_streams,
    names_made, streams_in_use,
)

from numpy.random import MT19937


def save_streams():
    cdef Stream each
    saved = []
    for each in [main_stream, *named_streams.values()]:
        ahead = each.exponentials, each.spare, each.normals, each.spare_normals
        saved.append((each, each.origin, each.generator.state, *ahead))
    return saved


def restore_streams(saved):
    cdef Stream each
    main_stream.seed(saved[0][1])  # for the named streams that are newer than `saved`
    for each, origin, state, exponentials, spare, normals, spare_normals in saved:
        each.origin, each.generator.state, each.spare = origin, state, min(abs(spare), 32)
        each.exponentials[:] = exponentials
        each.normals[:] = normals
        each.spare_normals = min(abs(spare_normals), 32)
        if each.name is not None:
            streams_in_use[each.name] = each


@cython.final
cdef class _Position:
    """How far a stream has got, for whoever is not using the stream now."""

    cdef Stream stream
    cdef SmallFastState state
    cdef uint64_t origin
    cdef double[32] exponentials
    cdef double[32] normals
    cdef int spare, spare_normals

    def __cinit__(self, Stream stream not None):
        self.stream = stream

    cdef void swap(self) noexcept:
        cdef Stream other = self.stream
        cdef SmallFastState state = other.state[0]
        cdef int i
        other.state[0] = self.state
        self.state = state
        self.origin, other.origin = other.origin, self.origin
        for i in range(max(self.spare, other.spare)):
            mine = self.exponentials[i]
            self.exponentials[i], other.exponentials[i] = other.exponentials[i], mine
        for i in range(max(self.spare_normals, other.spare_normals)):
            self.normals[i], other.normals[i] = other.normals[i], self.normals[i]
        self.spare, other.spare = other.spare, self.spare
        self.spare_normals, other.spare_normals = other.spare_normals, self.spare_normals


@cython.final
cdef class OtherStreams:
    """A second position for every stream. Seed the main one after the first `swap()`."""

    cdef _Position main
    cdef dict named, in_use
    cdef uint64_t names_seen

    def __cinit__(self):
        self.main, self.named, self.in_use = _Position(main_stream), {}, {}

    def swap(self):
        cdef Stream named
        self.main.swap()
        self.in_use = exchange_streams_in_use(self.in_use)
        for position in self.named.values():
            (<_Position>position).swap()
        if self.names_seen == names_made:
            return
        self.names_seen = names_made
        for named in list(named_streams.values()):
            if named.name not in self.named:  # so this side has not drawn from it
                position = self.named[named.name] = _Position(named)
                (<_Position>position).swap()
                named.restart(named_origin(named))


cdef struct TwisterState:  # NumPy's mt19937_state
    uint32_t[624] key
    int position


cdef TwisterState* twister_state(generator) except NULL:
    if type(generator) is not MT19937:
        raise TypeError(f"expected an MT19937, not {generator!r}")
    return <TwisterState*>(<bitgen_t*>PyCapsule_GetPointer(generator.capsule, "BitGenerator")).state


def take_spare_normal(generator, draw):
    # NumPy keeps every other normal for later. It tells of that only in get_state(), which takes
    # longer than a small trial, so we see whether `draw` needs the generator. None if it does.
    cdef TwisterState* state = twister_state(generator)
    cdef TwisterState before = state[0]
    normal = draw()
    is_spare = state.position == before.position
    state[0] = before
    return normal if is_spare else None


def seed_twister(generator, uint64_t seed):
    # NumPy's own seeding from 64 bits takes as long as all the rest of a small trial.
    cdef TwisterState* state = twister_state(generator)
    cdef uint64_t i, word
    for i in range(312):
        word = mixed(seed + GOLDEN_GAMMA * i)
        state.key[2 * i], state.key[2 * i + 1] = <uint32_t>word, <uint32_t>(word >> 32)
    state.position = 624
