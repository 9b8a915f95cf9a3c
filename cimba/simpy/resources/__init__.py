"""Shared resources: slots (`resource`), amounts (`container`) and objects (`store`)."""
