"""Shortcuts that the tests share."""

import os

# Property tests multiply their sizes by this.
SCALE = int(os.environ.get("CIMBA_TEST_SCALE", "1"))


def run(model, *, duration=None, seed=1, workers=1, **arguments):
    """Run a model, or a model class, in this process. No trial may fail."""
    model = model() if isinstance(model, type) else model
    experiment = model.experiment(duration=duration, seed=seed, **arguments)
    assert experiment.run(workers) == 0, experiment.errors[0]
    return experiment


def failure(model, *, duration=None, seed=1, **arguments):
    """Run one trial, which must fail, and return its traceback."""
    model = model() if isinstance(model, type) else model
    experiment = model.experiment(duration=duration, seed=seed, **arguments)
    assert experiment.run() == 1
    return experiment.errors[0].traceback
