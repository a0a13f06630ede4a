"""Speed and accuracy measurements: ``python -m benchmarks NAME [--data DIR] [--json]``."""
