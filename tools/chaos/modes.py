"""The ways to run Headwater that are tried."""

from tools.chaos.installation import Installation

MODES = {"sqlite": Installation}
