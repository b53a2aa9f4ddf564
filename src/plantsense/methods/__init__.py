"""The published methods, as scikit-learn estimators on plain arrays.

The estimators load on first use, so `plantsense.methods.kernels` does not pull in scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plantsense.methods.clustering_rbf import ClusteringRBF as ClusteringRBF
    from plantsense.methods.fuzzy_cmeans import FuzzyCMeans as FuzzyCMeans
    from plantsense.methods.fuzzy_lssvr import FuzzyLSSVR as FuzzyLSSVR
    from plantsense.methods.lssvr import LSSVR as LSSVR
    from plantsense.methods.pca_backprop import PCABackprop as PCABackprop
    from plantsense.methods.pnn import PNN as PNN
    from plantsense.methods.subclass_prototypes import SubclassPrototypes as SubclassPrototypes
    from plantsense.methods.swarm_pnn import SwarmPNN as SwarmPNN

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
