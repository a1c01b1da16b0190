"""Portable signatures: a fitted model as plain JSON, and its use on another cohort."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
