"""For operators that start a job elsewhere: a retry picks the job up and starts no second one."""

import abc
from collections.abc import Mapping
from typing import Any


class ResumableJobMixin(abc.ABC):
    external_id_key = "remote_job_id"

    def __init__(self, *, durable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.durable = durable

    def execute_resumable(self, context: Mapping[str, Any]) -> Any:
        store = context.get("task_state_store") if self.durable else None
        job = None if store is None else store.get(self.external_id_key)
        if job:
            status = self.get_job_status(job, context)
            if self.is_job_active(status):
                return self.poll_until_complete(job, context)
            if self.is_job_succeeded(status):
                return self.get_job_result(job, context)
        job = self.submit_job(context)
        if store is not None and job is not None:
            store.set(self.external_id_key, job)
        self.poll_until_complete(job, context)
        return self.get_job_result(job, context)

    @abc.abstractmethod
    def submit_job(self, context: Any) -> Any:
        """Start the job and return its id."""

    @abc.abstractmethod
    def get_job_status(self, external_id: Any, context: Any) -> str: ...

    @abc.abstractmethod
    def is_job_active(self, status: str) -> bool: ...

    @abc.abstractmethod
    def is_job_succeeded(self, status: str) -> bool: ...

    @abc.abstractmethod
    def poll_until_complete(self, external_id: Any, context: Any) -> Any: ...

    @abc.abstractmethod
    def get_job_result(self, external_id: Any, context: Any) -> Any: ...
