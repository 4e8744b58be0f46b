"""The names among which users choose. The command line lists them, so nothing heavy is imported."""

from typing import Literal

ObjectiveName = Literal["normalized", "ratio"]
MethodName = Literal["compressive", "textbook", "exact"]
Rounding = Literal["kmeans", "projective", "fiedler", "sdp"]
