from typing import final

from cimba._holdings import Rule

@final
class Chooser(Rule): ...
