from cimba._core import Trial

def stalls(
    trial: Trial,
) -> tuple[dict[tuple[str, str, str, tuple[tuple[str, int], ...]], int], str | None]: ...
def troubles(
    trial: Trial,
) -> tuple[
    tuple[tuple[str, str, str, int, float], ...],
    tuple[tuple[str, str, float, tuple[float, float, float, float]], ...],
]: ...
