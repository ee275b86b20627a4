"""Links from a task to another system's page about it."""

from typing import Any, ClassVar


class BaseOperatorLink:
    """The base of an operator's `operator_extra_links`."""

    operators: ClassVar[list[type]] = []
    name: str

    @property
    def xcom_key(self) -> str:
        return f"_link_{type(self).__name__}"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        raise NotImplementedError(f"{type(self).__name__} must define get_link().")
