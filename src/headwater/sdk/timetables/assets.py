"""Timetables that wait for assets: alone, beside a clock, or partition by partition."""

from collections.abc import Iterable, Mapping

from pendulum import DateTime

from headwater.model.assets import AssetPointer, ByName, ByUri
from headwater.rules.mappers import IdentityMapper, PartitionMapper, checked_mappers
from headwater.sdk.assets import Asset, AssetAll, BaseAsset
from headwater.sdk.exceptions import AirflowTimetableInvalid
from headwater.sdk.timetables.base import (
    BuiltInTimetable,
    DagRunInfo,
    DataInterval,
    TimeRestriction,
    Timetable,
)
from headwater.sdk.when import When, options_of, without_options

Assets = BaseAsset | Iterable[BaseAsset] | When


def condition_of(given: Assets | None) -> BaseAsset:
    """A list means all of its members."""
    assets = without_options(given)
    if isinstance(assets, BaseAsset):
        return assets
    if isinstance(assets, str) or not isinstance(assets, Iterable):
        raise TypeError(f"{assets!r} cannot be waited for. Give an Asset, or a list of them.")
    members = AssetAll(*assets).objects
    # A set's order differs between processes, and would make each load a new version of the DAG.
    return AssetAll(
        *(sorted(members, key=repr) if isinstance(assets, set | frozenset) else members)
    )


class AssetTriggeredTimetable(BuiltInTimetable):
    """`batch_asset_events` says whether a run takes all pending events; None leaves it open."""

    description = "When its assets are updated"
    periodic = False
    asset_triggered = True
    asset_condition: BaseAsset

    def __init__(
        self,
        assets: Assets | None = None,
        *,
        batch_asset_events: bool | None = None,
        datasets: Assets | None = None,
    ) -> None:
        if (assets is None) == (datasets is None):
            raise TypeError(f"{type(self).__name__} needs assets= (or datasets=), given once.")
        self.asset_condition = condition_of(datasets if assets is None else assets)
        self.when_options = options_of(datasets if assets is None else assets)
        self.dataset_condition = self.asset_condition
        self.batch_asset_events = batch_asset_events

    @property
    def summary(self) -> str:
        return "Asset"

    def as_data(self) -> None:
        return None

    def get_batching_requirement(self) -> str | None:
        """Why a run must be able to take several events, if it must."""
        return "it waits for several assets" if self.asset_condition.requires_batching else None

    def validate(self) -> None:
        if self.batch_asset_events is False and (reason := self.get_batching_requirement()):
            raise AirflowTimetableInvalid(
                f"The schedule cannot have batch_asset_events=False: {reason}, so a run takes "
                "more than one event. Leave the argument out."
            )


class ClockWrapper(Timetable):
    """Passes every question about time to the timetable inside."""

    timetable: Timetable

    def _wrap(self, timetable: Timetable) -> None:
        if not isinstance(timetable, Timetable):
            raise TypeError(
                f"{type(self).__name__} has timetable={timetable!r}, which is not a timetable. "
                "Give one such as CronTriggerTimetable('0 7 * * *', timezone='UTC')."
            )
        self.timetable = timetable
        self.periodic = timetable.periodic
        self.active_runs_limit = timetable.active_runs_limit

    def validate(self) -> None:
        if self.timetable.asset_condition is not None:
            raise AirflowTimetableInvalid(
                f"{type(self).__name__} holds a timetable that waits for assets itself. "
                "Join the assets with & or |, and give a clock as timetable=."
            )
        self.timetable.validate()
        super().validate()

    def infer_manual_data_interval(self, run_after: DateTime) -> DataInterval:
        return self.timetable.infer_manual_data_interval(run_after=run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        return self.timetable.next_dagrun_info(
            last_automated_data_interval=last_automated_data_interval, restriction=restriction
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return (self.timetable, self.asset_condition) == (other.timetable, other.asset_condition)

    def __hash__(self) -> int:
        return hash(self.asset_condition)


class AssetOrTimeSchedule(ClockWrapper, AssetTriggeredTimetable):
    """Runs when the condition is met, and also at every tick."""

    description = "When its assets are updated, and by the clock"

    def __init__(
        self,
        *,
        timetable: Timetable,
        assets: Assets | None = None,
        datasets: Assets | None = None,
        batch_asset_events: bool | None = None,
    ) -> None:
        super().__init__(assets, datasets=datasets, batch_asset_events=batch_asset_events)
        self._wrap(timetable)

    @property
    def summary(self) -> str:
        return f"Asset or {self.timetable.summary}"


DatasetOrTimeSchedule = AssetOrTimeSchedule


class AssetAndTimeSchedule(ClockWrapper):
    """Runs for each tick, as soon as the condition is met as well."""

    description = "By the clock, once its assets are updated"
    asset_gated = True

    def __init__(self, *, timetable: Timetable, assets: Assets) -> None:
        self.asset_condition = condition_of(assets)
        self.when_options = options_of(assets)
        self._wrap(timetable)

    @property
    def summary(self) -> str:
        return f"Asset and {self.timetable.summary}"


class PartitionedAssetTimetable(AssetTriggeredTimetable):
    """Runs for a partition key once the condition is met by events that map to that key."""

    partitioned = True

    def __init__(
        self,
        assets: Assets,
        partition_mapper_config: Mapping[BaseAsset, PartitionMapper] | None = None,
        default_partition_mapper: PartitionMapper | None = None,
        *,
        batch_asset_events: bool | None = None,
    ) -> None:
        super().__init__(assets, batch_asset_events=batch_asset_events)
        self.partition_mapper_config = dict(partition_mapper_config or {})
        self.default_partition_mapper = default_partition_mapper or IdentityMapper()
        AssetAll(*self.partition_mapper_config)
        checked_mappers(*self._mappers())

    @property
    def summary(self) -> str:
        return "Partitioned Asset"

    def mappers_by_pointer(self) -> dict[AssetPointer, PartitionMapper]:
        return {
            leaf.pointer: mapper
            for assets, mapper in self.partition_mapper_config.items()
            for leaf in assets.leaves()
        }

    def get_partition_mapper(self, *, name: str = "", uri: str = "") -> PartitionMapper:
        for assets, mapper in reversed(self.partition_mapper_config.items()):
            for leaf in assets.leaves():
                named = isinstance(leaf, Asset) and leaf.name == name and not uri
                if named or leaf.pointer in (ByName(name), ByUri(uri)):
                    return mapper
        return self.default_partition_mapper

    def get_batching_requirement(self) -> str | None:
        if any(mapper.is_rollup for mapper in self._mappers()):
            return "it rolls partitions up"
        return super().get_batching_requirement()

    def _mappers(self) -> list[PartitionMapper]:
        return [self.default_partition_mapper, *self.partition_mapper_config.values()]
