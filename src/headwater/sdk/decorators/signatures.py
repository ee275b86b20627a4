"""Checks, when a DAG is loaded, that a decorated function can be called as it is written."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from headwater.sdk.context import OWN_KEYS
from headwater.sdk.ids import unknown_arguments

CONTEXT_NAMES = OWN_KEYS | frozenset(
    """
    asset_state_store conf conn dag dag_run data_interval_end data_interval_start ds ds_nodash
    exception execution_date expanded_ti_count inlet_events inlets logical_date loop macros
    map_index_template next_ds next_ds_nodash next_execution_date outlet_events outlets params
    partition_date partition_key prev_data_interval_end_success prev_data_interval_start_success
    prev_ds prev_ds_nodash prev_end_date_success prev_execution_date prev_execution_date_success
    prev_start_date_success reason run_id start_date task task_instance task_instance_key_str
    task_reschedule_count task_state_store templates_dict test_mode ti tomorrow_ds
    tomorrow_ds_nodash triggering_asset_events triggering_dataset_events try_number ts ts_nodash
    ts_nodash_with_tz var yesterday_ds yesterday_ds_nodash
    """.split()  # noqa: SIM905
)
"""Parameters that a task's context can fill, in any dialect."""


def check_names(subject: str, function: Callable[..., Any], names: Collection[str]) -> None:
    parameters = inspect.signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return
    if unknown := [name for name in names if name not in parameters]:
        raise unknown_arguments(subject, unknown, parameters)


def check_call(
    function: Callable[..., Any],
    args: Collection[Any],
    kwargs: Mapping[str, Any],
    default_args: Mapping[str, Any],
) -> dict[str, Any]:
    """`kwargs`, with `default_args` for the parameters that the call leaves out."""
    signature = inspect.signature(function)
    name = getattr(function, "__name__", repr(function))
    try:
        given = signature.bind_partial(*args, **kwargs).arguments
    except TypeError as error:
        raise TypeError(f"The task {name}{signature} cannot be called so: {error}.") from None
    left_out = [
        each
        for each in signature.parameters.values()
        if each.name not in given and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    filled = {each.name: default_args[each.name] for each in left_out if each.name in default_args}
    for each in left_out:
        if each.default is each.empty and not (each.name in filled or each.name in CONTEXT_NAMES):
            raise TypeError(f"The task {name}{signature} is called without {each.name!r}.")
    return {**kwargs, **filled}
