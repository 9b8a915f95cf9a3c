from typing import Self, final

@final
class Site:
    def __new__(
        cls, subject: object, context: object = None, keywords: tuple[str, ...] | None = None
    ) -> Self: ...
