"""Learn the provably best Bayesian network from a table, and say how sure each edge is.

Start with `solve` and `posterior`. The public names are those listed here and in `polybn.dp`, `polybn.lp` and
`polybn.datasets`. Each is imported on first use, because the libraries behind them take longer to load than most
problems take to solve.
"""

from pathlib import Path as _Path

import lazy_loader

__version__ = "0.1.0"

# In a clone, polybn/dp and polybn/lp are links to the folders beside polybn/. Git may check them out as files.
if _Path(__path__[0], "dp").is_file():
    __path__.append(str(_Path(__path__[0]).parent))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
