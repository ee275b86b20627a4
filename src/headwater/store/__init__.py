"""All SQL, as domain verbs grouped by subject."""
