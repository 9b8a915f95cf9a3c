# Nothing is shared at the C level. The fields live in the Record: see `_record.pxd`.
