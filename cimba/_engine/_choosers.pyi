from typing import final

from cimba._engine._holdings import Rule

@final
class Chooser(Rule): ...
