"""An exact solver for binary programs whose rows mostly say "choose one of these".

1. `pricing` finds row prices by `sweeps` of coordinate ascent on the dual, which settle nearly all rows.
   A warm start takes them from an earlier solve.
2. `relaxation` mends the rest with `simplex` pivots that touch only their surroundings.
3. `branching` makes the few fractional spots whole, each as a small program of its own.

`search` runs these in turn, and `repair` gives a valid answer if a limit cuts them short. The first two work
on two `pieces` of the rows at once.
"""
