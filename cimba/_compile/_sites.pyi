from typing import Any, Self, final

from cimba._compile._frames import Linkage

@final
class Site:
    def __new__(
        cls,
        subject: object,
        namespace: dict[str, Any],
        linkage: Linkage | None = None,
        keywords: tuple[str, ...] | None = None,
    ) -> Self: ...
