"""Event logs: their format, their spells, and what is made from them. It knows no models."""
