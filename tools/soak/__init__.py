"""Many tasks through one installation, which must not grow. docs/proof.md has the method."""
