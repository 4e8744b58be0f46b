"""Names for the array types that the kernels are compiled for."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int32]  # nodes or clusters
Offsets = NDArray[np.int64]  # positions in the edge arrays
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Keys = NDArray[np.uint64]  # what each node's random signals are hashed from
Signals = NDArray[np.float32]  # one row a node
