"""Standard forms: optimisation problems as plain arrays, one module each."""
