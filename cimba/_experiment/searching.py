"""The part of an Experiment that searches among designs, and asks which inputs matter."""

from cimba._experiment.results import Results


class Searching(Results):
    pass
