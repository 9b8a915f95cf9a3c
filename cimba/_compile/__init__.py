"""Translates the functions of a model to Cython, builds them, and runs them on the scheduler."""
