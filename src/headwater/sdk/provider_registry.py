"""`ProvidersManager`, through which providers find each other's classes."""

from typing import NamedTuple

from headwater.sdk import providers


class HookInfo(NamedTuple):
    hook_class_name: str
    package_name: str
    connection_type: str


class DialectInfo(NamedTuple):
    name: str
    dialect_class_name: str
    provider_name: str


class ProvidersManager:
    @property
    def hooks(self) -> dict[str, HookInfo]:
        return {
            each["connection-type"]: HookInfo(
                each["hook-class-name"], package, each["connection-type"]
            )
            for package, each in providers.declared("connection-types")
        }

    @property
    def dialects(self) -> dict[str, DialectInfo]:
        return {
            each["dialect-type"]: DialectInfo(
                each["dialect-type"], each["dialect-class-name"], package
            )
            for package, each in providers.declared("dialects")
        }

    @property
    def queue_class_names(self) -> list[str]:
        return sorted(path for _, path in providers.declared("queues"))

    def initialize_providers_queues(self) -> None:
        """Each list is read when it is asked for."""

    @property
    def providers(self) -> dict[str, providers.Provider]:
        return providers.installed()
