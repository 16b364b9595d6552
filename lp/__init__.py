"""Imsets, inequalities and polytopes, after Studený and others; and the integer programs behind `method="ilp"`.

Each public name is imported on first use, so that a search loads only the engine.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
