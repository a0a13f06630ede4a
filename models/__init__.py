"""What is decided: data types, cost terms, constraints and the models that join them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
