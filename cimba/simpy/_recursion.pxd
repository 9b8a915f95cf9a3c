# Patches can tie compiled methods into a loop with no Python frame in it, as `env.step = env.run`
# does. Cython's functions do not count their depth, so such a loop would overflow the C stack.

cdef int count_depth_in(object cls) except -1  # makes the compiled methods of `cls` count it
