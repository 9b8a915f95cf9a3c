"""The file that a study is saved in: a zip archive of plain data, which opens without running code.

`format.json` has the version, `study.json` the data, and `arrays.bin` its arrays. Any other
members are pickles, which are opened only to run trials.
"""

import datetime
import io
import json
import math
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from cimba._experiment.design import identity, plain
from cimba._experiment.files import draft_of
from cimba._experiment.report import label

FORMAT, VERSION = "cimba study", 1
_DATES: dict[str, Any] = {
    "date": datetime.date,
    "time": datetime.time,
    "datetime": datetime.datetime,
}


class _Encoder:
    """JSON's own values stand for themselves. Any other is `{tag: contents}`."""

    def __init__(self) -> None:
        self.arrays = io.BytesIO()
        self._labels: dict[Any, str] = {}
        self._uses: Counter[str] = Counter()

    def encode(self, value: Any) -> Any:
        value = plain(value)
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or kind in (bool, int, float, str):
            return value
        if kind is list:
            return list(map(self.encode, value))
        if kind in (tuple, set, frozenset):
            return {kind.__name__: list(map(self.encode, value))}
        if kind is dict:
            return {"dict": [[self.encode(k), self.encode(x)] for k, x in value.items()]}
        if kind in _DATES.values():
            return {kind.__name__: value.isoformat()}
        if kind is datetime.timedelta:
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if kind is np.ndarray and value.dtype == object:
            return {"objects": [list(value.shape), list(map(self.encode, value.flat))]}
        if kind is np.ndarray and not value.dtype.hasobject:
            place = [
                self.encode(dtype_to_descr(value.dtype)),
                list(value.shape),
                self.arrays.tell(),
            ]
            self.arrays.write(value.tobytes())
            return {"array": place}
        return self._label(value)

    def _label(self, value: Any) -> str:
        """An object is kept as text. Two that differ get different texts."""
        key = identity(value)
        if key not in self._labels:
            self._uses[text := label(value)] += 1
            self._labels[key] = text if self._uses[text] == 1 else f"{text} #{self._uses[text]}"
        return self._labels[key]


def _decoders(arrays: bytes) -> dict[str, Callable[[Any], Any]]:
    def array(place: Any) -> Any:
        dtype, shape = descr_to_dtype(place[0]), place[1]
        return np.frombuffer(arrays, dtype, math.prod(shape), place[2]).reshape(shape).copy()

    return {
        **{kind.__name__: kind for kind in (float, tuple, set, frozenset, dict)},
        **{tag: kind.fromisoformat for tag, kind in _DATES.items()},
        "timedelta": lambda parts: datetime.timedelta(*parts),
        "objects": lambda parts: np.fromiter(parts[1], object, len(parts[1])).reshape(parts[0]),
        "array": array,
    }


def packed(data: Mapping[str, Any], pickles: Mapping[str, bytes]) -> bytes:
    encoder, file = _Encoder(), io.BytesIO()
    head = json.dumps([FORMAT, VERSION, list(pickles)])
    body = json.dumps(encoder.encode(dict(data)), allow_nan=False)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("format.json", head)
        archive.writestr("study.json", body, zipfile.ZIP_DEFLATED, compresslevel=1)
        archive.writestr("arrays.bin", encoder.arrays.getbuffer())
        for name, contents in pickles.items():
            archive.writestr(name, contents)
    return file.getvalue()


def unpacked(contents: bytes, source: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The data and the pickles. `source` names the file in an error."""
    if contents.startswith(b"\x80"):
        raise ValueError(f"{source} is a pickle and no saved study; open it with pickle.load()")
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            name, version, pickles = json.loads(archive.read("format.json"))[:3]
            if (name, version) == (FORMAT, VERSION):
                decoders = _decoders(archive.read("arrays.bin"))

                def decode(tagged: dict[str, Any]) -> Any:
                    ((tag, value),) = tagged.items()
                    return decoders[tag](value)

                data = json.loads(archive.read("study.json"), object_hook=decode)
                return data, {each: archive.read(each) for each in pickles}
    except Exception as error:
        raise damaged(source, error) from error
    raise ValueError(f"{source} has version {version} of the format, which needs a newer cimba")


def damaged(source: str, error: Exception) -> ValueError:
    return ValueError(f"{source} is damaged, or is not a saved study ({error})")


def write_atomically(path: str | os.PathLike[str], contents: bytes) -> None:
    """Whatever happens, the file is the old one or the new one."""
    try:
        with draft_of(path) as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:  # that of a full disk names no file
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
