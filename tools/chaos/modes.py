"""The ways to run Headwater that are tried."""

from tools.chaos.cluster import Cluster
from tools.chaos.installation import Installation

MODES = {"sqlite": Installation, "celery": Cluster}
