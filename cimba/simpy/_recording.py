"""Event logs of an unchanged program. Nothing here is loaded, or costs time, until it is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._recorder import Recording


@contextmanager
def recording() -> Iterator["Recording"]:
    """Record every Environment that is made in the `with` block. The results do not change.

    After the block, even if that raised, `logs()` gives a log for each:

        with cimba.simpy.recording() as recorded:
            main()
        recorded.logs()[0].plot_gantt()

    The logs have no limit on their size. Raises RuntimeError inside another such block.
    """
    from ._recorder import Recording

    with Recording().started() as recorded:
        yield recorded
