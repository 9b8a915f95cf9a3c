# A module that cimports this adds no frames of its own to a traceback. Making them, only for
# `_frames.recover` to take them out again, would be most of the cost of an exception. It writes
# the line at `line_note` instead, which a generated module points at `_frames.raised_at`.

cdef extern from *:
    """
    #include "frameobject.h"
    /* Where Cython adds a frame, its own variable of this name hides this one. */
    CYTHON_UNUSED static int py_line;
    static int cimba_unread_line, *cimba_line_note = &cimba_unread_line;
    #define PyFrame_New(...) (*cimba_line_note = py_line, (PyFrameObject*)NULL)
    """
    int* line_note "cimba_line_note"
