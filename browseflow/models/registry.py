"""Simulators by name. Each is imported only when it is asked for."""

import pkgutil
import sys
from pathlib import Path

from browseflow.models.simulator import Simulator
from browseflow.schemas.errors import InputError

MODELS = {
    "browseflow": "flow.network:BrowseFlow",
    "resample": "resample:Resample",
    "ubm": "baselines.ubm:UserBrowsingModel",
    "dbn": "baselines.dbn:DynamicBayesianNetwork",
    "ncm": "baselines.ncm:NeuralClickModel",
    "usersim": "baselines.usersim:UserSim",
    "kuaisim": "baselines.kuaisim:KuaiSim",
    "rl4rs-dien": "baselines.dien:DeepInterestEvolution",
    "dense-ar": "ablations.dense_ar:DenseAutoregressive",
    "sparse-ar": "ablations.sparse_ar:SparseAutoregressive",
    "dense-flow": "ablations.dense_flow:DenseFlow",
    "dense-insertion": "ablations.dense_insertion:DenseInsertion",
    "sparse-append": "ablations.sparse_append:SparseAppend",
}
BASELINES = tuple(name for name, path in MODELS.items() if path.startswith("baselines."))
ABLATIONS = tuple(name for name, path in MODELS.items() if path.startswith("ablations."))


def simulator_class(name: str) -> type[Simulator]:
    """One of ours, or the user's own as `package.module:Class`."""
    if name in MODELS:
        return pkgutil.resolve_name(f"browseflow.models.{MODELS[name]}")
    if ":" not in name:
        raise InputError(f"There is no model {name!r}. Choose from {', '.join(MODELS)}.")
    # Last, so that a module in the working directory is found but hides nothing of ours.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the model {name}: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, Simulator)):
        raise InputError(f"{name} must be a subclass of browseflow.models.simulator.Simulator.")
    return found
