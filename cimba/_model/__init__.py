"""Turns a model's declarations into one trial's world."""
