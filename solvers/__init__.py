"""How models are solved: standard forms, backends and their comparison. This layer knows no biology."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
