# The verb take_batch().

from cimba._engine._stocks cimport Stock


cdef object take_batch(Stock stock, least, most, by, key, double timeout)
