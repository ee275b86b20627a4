"""The `airflow.*` import names, as a table pointing at `sdk`, and the choice of dialect."""

from headwater.compat.finder import install

__all__ = ["install"]
