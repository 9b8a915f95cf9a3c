from typing import Any

from typing_extensions import disjoint_base

from cimba._log.format import EntityKind
from cimba._log.scribe import Scribe
from cimba._log.stations import Station

@disjoint_base
class Watch(Station):
    def __init__(self, resource: Any, scribe: Scribe, kind: EntityKind) -> None: ...

def attributes_of(holder: object) -> dict[str, Any]: ...
