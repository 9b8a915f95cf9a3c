# Hints to the C compiler and the processor. None changes what the code means.

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define cimba_prefetch(address) __builtin_prefetch(address)
    #else
    #define cimba_prefetch(address) ((void)0)
    #endif
    """
    void prefetch "cimba_prefetch"(void* address) noexcept  # any address is safe
    # Cython defines these two, which keep the common case in a straight line.
    bint likely(bint) noexcept nogil
    bint unlikely(bint) noexcept nogil
