"""The call that made a distribution, which is how that is printed, compared and pickled."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cimba._experiment.design import is_sweep, plain


class Style(NamedTuple):
    most_items: float  # a longer list is shown by its ends
    digits: int | None = None


WHOLE, USUAL, BRIEF = Style(math.inf), Style(1000), Style(6, 6)


class Call(NamedTuple):
    """`name` is the function's as a user writes it. A `.method` is called on the first argument."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    keywords: tuple[tuple[str, Any], ...] = ()

    def made(self, changed: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
        """Its result, with each value among the arguments changed first."""

        def rebuilt(value: Any) -> Any:
            if type(value) is Call:
                return value.made(changed)
            return tuple(map(rebuilt, value)) if type(value) is tuple else changed(value)

        keywords = {name: rebuilt(value) for name, value in self.keywords}
        return self.function(*rebuilt(self.arguments), **keywords)

    def text(self, style: Style) -> str:
        texts = [text_of(each, style) for each in self.arguments]
        owner = texts.pop(0) if self.name.startswith(".") else ""
        texts += [f"{name}={text_of(value, style)}" for name, value in self.keywords]
        return f"{owner}{self.name}({', '.join(texts)})"


class Pairs(NamedTuple):
    """A dict that cannot be changed."""

    labels: tuple[Any, ...]
    weights: tuple[Any, ...]

    def items(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.labels, self.weights, strict=True)


def frozen(value: Any) -> Any:
    """With tuples for sequences, and Python's own numbers."""
    return tuple(map(frozen, value)) if is_sweep(value) else plain(value)


def text_of(value: Any, style: Style) -> str:
    if type(value) is tuple:
        return f"[{_listed(value, lambda each: text_of(each, style), style)}]"
    if type(value) is Pairs:
        pairs = _listed(tuple(value.items()), lambda x: f"{x[0]!r}: {text_of(x[1], style)}", style)
        return f"{{{pairs}}}"
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if type(value) is float and style.digits:
        return f"{value:.{style.digits}g}"
    call = getattr(value, "_call", value)
    return call.text(style) if type(call) is Call else repr(value)


def _listed(items: tuple[Any, ...], text: Callable[[Any], str], style: Style) -> str:
    if len(items) <= style.most_items:
        return ", ".join(map(text, items))
    return ", ".join([*map(text, items[:3]), "...", text(items[-1])])
