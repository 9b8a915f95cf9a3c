# What a row of the event log says. `cimba/_log/format.py` explains each, and has the same numbers.

cdef enum Action:
    LOG_START = 1
    LOG_END
    LOG_STOP
    LOG_WAIT
    LOG_WAIT_TO_PUT
    LOG_SERVED
    LOG_LEAVE
    LOG_BALK
    LOG_ACQUIRE
    LOG_RELEASE
    LOG_PREEMPTED
    LOG_PUT
    LOG_GET
    LOG_CANCEL
    LOG_SIGNAL
    LOG_CAPACITY
    LOG_FAIL
    LOG_REPAIR
    LOG_LEVEL
    LOG_STATUS
    LOG_NUMBER
