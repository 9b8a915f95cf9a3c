# Reads who waits for what from a running trial. It has no types of its own.
