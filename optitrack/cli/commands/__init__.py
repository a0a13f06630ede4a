"""A module for each command, with a function of the same name.

All are imported to make ``--help``, so each imports what it needs inside its function.
"""
