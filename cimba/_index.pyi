from typing import final

@final
class Index: ...

@final
class Wishes: ...
