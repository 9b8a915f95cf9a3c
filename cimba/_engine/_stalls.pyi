from typing import Any

from cimba._core import Trial

def stalls(
    trial: Trial,
) -> tuple[dict[tuple[str, str, str, tuple[tuple[str, int], ...]], int], str | None]: ...
def troubles(
    trial: Trial, lines: list[tuple[Any, str, Any]] | None = None
) -> tuple[
    tuple[tuple[str, str, str, int, float], ...],
    tuple[tuple[str, str, float, tuple[float, float, float, float], int, float], ...],
]: ...
def long_lines(trial: Trial) -> list[tuple[Any, str, Any]]: ...
