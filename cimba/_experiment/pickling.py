"""Pickles functions and classes by value, where they cannot be imported by name."""

import io
import marshal
from types import CodeType
from typing import Any

import cloudpickle

from cimba._experiment.generators import GLOBAL_GENERATORS, global_generator


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle drops the file's name, without which tracebacks and yield-free bodies
        # cannot find their source.
        if type(value) is CodeType:
            return marshal.loads, (marshal.dumps(value),)
        for index, generator in enumerate(GLOBAL_GENERATORS):
            if value is generator:  # no trial would seed a copy
                return global_generator, (index,)
        return super().reducer_override(value)


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
