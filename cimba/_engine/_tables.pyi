"""Tables of records, such as a row for each customer."""

from collections.abc import Hashable
from typing import Any, Self, final

from numpy.typing import NDArray

@final
class Column: ...

@final
class Table:
    """Records with named columns, which hold numbers, strings, enums and booleans.

    A row counts if it is added in the measuring window, or in a collector. It may be completed
    later, in the cooldown too. `exp.table(name)` has every trial's rows, and
    `exp.summary("name.column")` their statistics. A trial fails if one table would have more rows
    than the experiment's `history_limit`.

    - `name` is the name of its field.
    - `key` is what identifies it in the results.

    ```python
    class Desk(sim.Model):
        visits: sim.Table

        @sim.process(copies=2)
        def visitor(self, number):
            row = self.visits.add(kind="urgent" if number else "routine")
            yield sim.hold(4 + number)
            row.stay = sim.now() - row.time


    exp = Desk().experiment(duration=10)
    exp.run()
    assert exp.table("visits")["stay"].tolist() == [4, 5]
    ```
    """

    key: Hashable
    """`key` is what identifies it in the results."""
    def __new__(cls, *, name: str = "table") -> Self: ...
    @property
    def name(self) -> str:
        """`name` is the name of its field."""
    def _file_as(self, name: str, key: Hashable) -> None: ...
    def _stored(self) -> dict[str, tuple[str, NDArray[Any], list[Any] | None]]: ...
    def add(self, /, **values: Any) -> Row:
        """Start a row with these values, stamped with the `time`, and return it.

        Assigning an attribute of the row, as in `row.stay = 4.5`, fills in that column.
        """
    def count(self) -> int:
        """How many rows it has so far, complete or not."""
    def values(self, column: str) -> NDArray[Any]:
        """Return a new array of a column's values so far.

        It has NaN, or None for a label, where a row has no value. Raises KeyError if the table has
        rows but no such column.
        """

@final
class Row:
    """One row of a Table. Its columns are its attributes, and `time` is when it was added.

    Assign an attribute to fill in that column. Reading one that is not filled in raises
    AttributeError, and mixing numbers and labels in a column raises TypeError.
    """
    def __getattribute__(self, name: str, /) -> Any: ...
    def __setattr__(self, name: str, value: Any, /) -> None: ...
