from typing_extensions import disjoint_base

from cimba._engine._lines import Host

@disjoint_base
class Claimant(Host): ...
