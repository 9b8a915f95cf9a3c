"""Runs a function of parameters and a seed over a table of trials. It knows nothing of models."""
