"""Searches among designs, and studies of which inputs matter."""
