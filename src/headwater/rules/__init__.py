"""Pure functions of a snapshot and a time, giving actions and reasons."""
