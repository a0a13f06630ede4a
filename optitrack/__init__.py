"""Detect, segment and track cells and small animals with declarative models and swappable solvers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
