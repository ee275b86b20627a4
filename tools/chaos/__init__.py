"""Real processes under seeded faults, counted from outside. docs/proof.md has the method."""
