from typing import final

from cimba._core import Trial

def stalls(
    trial: Trial,
) -> tuple[dict[tuple[str, str, str, tuple[tuple[str, int], ...]], int], str | None]: ...

@final
class Blockage: ...
