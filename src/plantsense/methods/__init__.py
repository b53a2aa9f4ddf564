"""The published methods, as scikit-learn estimators on plain arrays.

The estimators load on first use, so `plantsense.methods.kernels` does not pull in scikit-learn.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "ClusteringRBF": "clustering_rbf",
    "FuzzyCMeans": "fuzzy_cmeans",
    "FuzzyLSSVR": "fuzzy_lssvr",
    "LSSVR": "lssvr",
    "PCABackprop": "pca_backprop",
    "PNN": "pnn",
    "SubclassPrototypes": "subclass_prototypes",
    "SwarmPNN": "swarm_pnn",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
