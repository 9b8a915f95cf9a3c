"""The part of an Experiment that reads the event logs of its trials."""

from cimba._experiment.results import Results


class Logs(Results):
    pass
