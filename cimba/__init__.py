"""Fast discrete-event simulation. Models are written with `cimba.sim` and `cimba.random`."""

__version__ = "0.1.0"
