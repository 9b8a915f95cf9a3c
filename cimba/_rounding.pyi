from typing import final

@final
class Rounding: ...
