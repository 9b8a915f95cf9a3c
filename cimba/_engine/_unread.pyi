from typing import final

@final
class Lapse: ...
