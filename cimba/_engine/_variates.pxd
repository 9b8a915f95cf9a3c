# Random words, and the standard variates that most distributions are made from.
# They are NumPy's, which it offers only through two calls for each word.

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef struct SmallFastState:  # NumPy's sfc64_state
    uint64_t[4] words
    bint has_half_word
    uint32_t half_word


cdef inline uint64_t next_word(SmallFastState* state) noexcept:
    cdef uint64_t a = state.words[0], b = state.words[1], c = state.words[2]
    cdef uint64_t word = a + b + state.words[3]
    state.words[0] = b ^ (b >> 11)
    state.words[1] = c + (c << 3)
    state.words[2] = (c << 24 | c >> 40) + word
    state.words[3] += 1
    return word


cdef inline uint64_t next_half_word(SmallFastState* state) noexcept:
    state.has_half_word = not state.has_half_word
    if not state.has_half_word:
        return state.half_word
    cdef uint64_t word = next_word(state)
    state.half_word = word >> 32
    return <uint32_t>word


cdef inline double next_unit(SmallFastState* state) noexcept:
    # From 0 to below 1.
    return <int64_t>(next_word(state) >> 11) * (1.0 / 9007199254740992.0)


cdef void fill_exponentials(SmallFastState* state, double* draws, int count) noexcept
cdef void fill_normals(SmallFastState* state, double* draws, int count) noexcept
