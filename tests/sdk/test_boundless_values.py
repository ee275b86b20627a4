"""Values that authors write for "no limit" become ones that the store and the clock can hold."""

import sys
from datetime import timedelta

from headwater.sdk.dag import DAG
from headwater.sdk.operator import BaseOperator
from tests.support.graphs import described


def test_the_largest_values_mean_no_limit():
    with DAG("d", dagrun_timeout=timedelta.max, max_active_runs=10**20) as dag:
        first, second = (
            BaseOperator(
                task_id=name,
                retries=sys.maxsize,
                priority_weight=sys.maxsize,
                execution_timeout=timedelta.max,
            )
            for name in "ab"
        )
        first >> second
    definition = described(dag)
    task = definition.tasks[0]
    assert (definition.run_timeout, task.execution_timeout, first.execution_timeout) == (None,) * 3
    assert (definition.max_active_runs, task.retries.count) == (10**9, 10**9)
    assert task.priority == 2**31 - 1
