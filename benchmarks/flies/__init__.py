"""The parts of ``python -m benchmarks flies``."""
