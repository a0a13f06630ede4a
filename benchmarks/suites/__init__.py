"""A module for each benchmark, with a function of the same name that imports what it needs."""
