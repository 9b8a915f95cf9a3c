from typing import Any

FIGURES: tuple[str, ...]

def figures_of(entities: list[Any]) -> tuple[tuple[str, ...], bytes]: ...
