"""The part of an Experiment that starts trials that the caller steps."""

from cimba._experiment.results import Results


class Stepping(Results):
    pass
