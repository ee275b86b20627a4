"""`XCom`, for code that reads XComs without a task instance in hand."""

from datetime import datetime
from typing import Any

from headwater.model.queries import GetXComs
from headwater.sdk import channel, serde
from headwater.sdk.dag_run import find_runs
from headwater.sdk.gaps import OrmColumns
from headwater.sdk.task_instance import TaskInstanceKey
from headwater.sdk.xcoms import XCOM_RETURN_KEY


class XCom(metaclass=OrmColumns):
    XCOM_RETURN_KEY = XCOM_RETURN_KEY

    @classmethod
    def get_all(
        cls,
        *,
        key: str | None,
        dag_id: str,
        task_id: str | None,
        run_id: str,
        map_index: int | None = None,
        include_prior_dates: bool = False,
    ) -> list[Any] | None:
        runs = find_runs(dag_id, run_id) if include_prior_dates else []
        query = GetXComs(
            dag_id,
            run_id,
            task_ids=None if task_id is None else (task_id,),
            key=key,
            map_indexes=None if map_index is None else (map_index,),
            prior_to=runs[0].record.order_date if runs else None,
        )
        return [serde.loads(xcom.value) for xcom in channel.ask(query)] or None

    @classmethod
    def get_one(
        cls,
        *,
        dag_id: str,
        key: str | None = None,
        task_id: str | None = None,
        run_id: str | None = None,
        execution_date: datetime | None = None,
        map_index: int | None = None,
        include_prior_dates: bool = False,
    ) -> Any:
        if run_id is None:
            if execution_date is None:
                raise ValueError("XCom.get_one needs a run_id or an execution_date.")
            runs = find_runs(dag_id, logical_dates=execution_date)
            if not runs:
                return None
            run_id = runs[0].run_id
        values = cls.get_all(
            key=key,
            dag_id=dag_id,
            task_id=task_id,
            run_id=run_id,
            map_index=map_index,
            include_prior_dates=include_prior_dates,
        )
        return values[0] if values else None

    @classmethod
    def get_value(cls, *, ti_key: TaskInstanceKey, key: str | None = None) -> Any:
        return cls.get_one(
            key=key,
            dag_id=ti_key.dag_id,
            task_id=ti_key.task_id,
            run_id=ti_key.run_id,
            map_index=ti_key.map_index,
        )
