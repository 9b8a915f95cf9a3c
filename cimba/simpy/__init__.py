"""SimPy 4.1.2's API, compiled: `import cimba.simpy as simpy`, or call `install()` first.

A program that was written for SimPy runs on it unchanged. Unlike in `cimba.sim`, a process yields
events, an interrupt is an exception, and the lowest priority number goes first.
"""

from . import core as core
from . import events as events
from . import exceptions as exceptions
from . import resources as resources
from . import rt as rt
from . import util as util
from ._install import install as install
from ._recording import recording as recording
from .core import Environment
from .events import AllOf, AnyOf, Event, Process, Timeout
from .exceptions import Interrupt, SimPyException
from .resources.container import Container
from .resources.resource import PreemptiveResource, PriorityResource, Resource
from .resources.store import FilterStore, PriorityItem, PriorityStore, Store
from .rt import RealtimeEnvironment

__all__ = [
    "AllOf",
    "AnyOf",
    "Container",
    "Environment",
    "Event",
    "FilterStore",
    "Interrupt",
    "PreemptiveResource",
    "PriorityItem",
    "PriorityResource",
    "PriorityStore",
    "Process",
    "RealtimeEnvironment",
    "Resource",
    "SimPyException",
    "Store",
    "Timeout",
]

__version__ = "4.1.2"  # the SimPy release that this follows
