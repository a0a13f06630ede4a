"""An exact solver for binary programs whose rows mostly say "choose one of these".

1. `sweeps` prices the rows by coordinate ascent on the dual, which settles nearly all of them.
2. `simplex` mends the rest with dual simplex pivots that touch only their surroundings.
3. `branching` makes the few fractional spots whole, each as a small program of its own.

`search` runs these in turn, and `repair` gives a valid answer if a limit cuts them short.
"""
