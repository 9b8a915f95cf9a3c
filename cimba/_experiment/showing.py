"""The part of an Experiment that writes its report as a web page."""

from cimba._experiment.results import Results


class Showing(Results):
    pass
