"""What the scheduler and the entities are built from, and the entities beyond the basic ones."""
