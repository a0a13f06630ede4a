"""Segmentation on a component tree: stable regions, graph cuts, and selection among nested regions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
