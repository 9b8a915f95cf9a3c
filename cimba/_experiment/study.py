"""What is kept of an experiment, in a file or a pickle, and whether it may be carried on."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import cimba
from cimba._experiment import archive
from cimba._experiment.design import Design
from cimba._experiment.digests import Fingerprint, digest
from cimba._experiment.generators import turn
from cimba._experiment.job import Subject
from cimba._experiment.layout import Layout
from cimba._experiment.precision import Precision
from cimba._experiment.table import TrialTable

MODEL, DESIGN = "model.pickle", "design.pickle"


def this_system() -> str:
    """Bytecode is for one version of Python, and what a seed gives for one of cimba."""
    return f"Python {sys.version_info.major}.{sys.version_info.minor} and cimba {cimba.__version__}"


@dataclass
class Study:
    layout: Layout
    design: Design
    table: TrialTable | None
    precision: Precision | None
    fingerprint: Fingerprint  # of the code and the outside state that the trials ran with
    system: str = field(default_factory=this_system)
    digests: list[str] = field(default_factory=list)  # of the model, then of each scenario
    pickles: Mapping[str, bytes] = field(default_factory=dict)  # none, if the model has none

    def packed(self) -> bytes:
        data = {
            "system": self.system,
            "fingerprint": self.fingerprint,
            "digests": self.digests,
            "layout": vars(self.layout),
            "design": self.design.stored(),
            "table": None if self.table is None else self.table.stored(),
            "precision": None if self.precision is None else vars(self.precision),
        }
        return archive.packed(data, self.pickles)

    @classmethod
    def unpacked(cls, contents: bytes, source: str, with_objects: bool = False) -> Self:
        """`with_objects` runs code, to make the parameters' objects where that can be done."""
        data, pickles = archive.unpacked(contents, source)
        try:
            design = Design.from_stored(data["design"])
            if with_objects and data["system"] == this_system():
                from cimba._experiment.pickling import loads

                with suppress(Exception):
                    design = loads(pickles[DESIGN])
            return cls.from_data(data, design, pickles)
        except Exception as error:
            raise archive.damaged(source, error) from error

    @classmethod
    def from_data(
        cls, data: Mapping[str, Any], design: Design, pickles: Mapping[str, bytes]
    ) -> Self:
        layout, table, precision = Layout(**data["layout"]), None, None
        if data["table"] is not None:
            table = TrialTable.from_stored(design, layout.items, data["table"])
        if data["precision"] is not None:
            precision = object.__new__(Precision)
            vars(precision).update(data["precision"])
        details = data["fingerprint"], data["system"], data["digests"], pickles
        return cls(layout, design, table, precision, *details)

    def revived(self) -> tuple[Subject, Design]:
        """The model and the design, as they are needed to run trials. This runs their code."""
        from cimba._experiment.pickling import loads

        advice = "Its results can be read; to run trials, make the experiment again"
        if self.system != this_system():
            raise RuntimeError(
                f"this study was made with {self.system}, and cannot run on {this_system()}. "
                f"{advice}"
            )
        if MODEL not in self.pickles:
            raise RuntimeError("the model could not be pickled, so this copy has only its results")
        try:
            subject, design = loads(self.pickles[MODEL])
        except Exception as error:
            raise RuntimeError(f"the model's code cannot be loaded ({error}). {advice}") from error
        return subject, design


def model_parts(subject: Subject, design: Design) -> tuple[list[str], dict[str, bytes]]:
    """A study's digests and pickles."""
    from cimba._experiment.pickling import dumps

    pickles = {}
    with turn():  # which takes a paused live trial's changes out of the globals
        digests = [digest(subject), *(digest(tuple(cross)) for cross in design.crosses)]
        with suppress(Exception):
            pickles[DESIGN] = dumps(design)
            pickles[MODEL] = dumps((subject, design))
    return digests, pickles
