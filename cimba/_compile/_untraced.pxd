# A module that cimports this adds no frames of its own to a traceback. Making them, only for
# `_frames.locate` to take them out again, is half the cost of an exception. It is not for other
# .pxd files to cimport, since the frame of a generated module tells the user's line.

cdef extern from *:
    """
    #include "frameobject.h"
    #define PyFrame_New(...) NULL
    """
