"""warmcut keeps a changing graph clustered.

The public names are listed in `__init__.pyi`. They load on first use, so that `import warmcut`
imports no host library and no compiler.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
_NEED_EXTRAS = {"SpectralClustering", "falkordb", "ladybug", "neo4j"}
__all__ = sorted(set(_names) - _NEED_EXTRAS)
