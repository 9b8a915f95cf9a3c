from typing import final

from cimba._core import Facility

@final
class Unfinished: ...

@final
class LineLog: ...

class Host(Facility): ...

@final
class Gate(Host): ...
