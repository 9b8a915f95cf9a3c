from typing import final

@final
class Blockage: ...
