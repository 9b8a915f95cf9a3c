from typing import final

from cimba._holdings import Use

@final
class Work(Use): ...
