"""From raw microscope images to cells: restoration, multi-exposure segmentation, and rival candidates."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
