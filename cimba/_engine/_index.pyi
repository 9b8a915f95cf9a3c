from typing import final

@final
class Index: ...

@final
class Wishes: ...

lasting_hashes: set[object]
