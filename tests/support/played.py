"""One run of a DAG under `headwater up`, and what each of its tasks left behind."""

from headwater.sdk import serde

DATE = "2024-03-01T00:00:00+00:00"


class Played:
    """Looks at the DAG's latest run. Many small tests can share one."""

    def __init__(self, project, dag_id):
        self.project, self.dag_id = project, dag_id

    @classmethod
    def start(cls, project, dag_id, date=DATE):
        project.cli("dags", "trigger", dag_id, *(["--logical-date", date] if date else []))
        return cls(project, dag_id)

    def finish(self):
        self.project.wait_for(
            lambda: self.project.run_states(self.dag_id)[-1:] in (["success"], ["failed"]),
            lambda: f"{self.dag_id} to end, with {self._rows('task_id, state')}",
        )
        return self

    def state(self, task_id):
        return self._column("state", task_id)

    def reason(self, task_id):
        return self._column("reason", task_id) or ""

    def tries(self, task_id):
        return self._column("try_number", task_id)

    def xcom(self, task_id, key="return_value"):
        query = "SELECT value FROM xcom WHERE task_instance_id = :id AND key = :key"
        rows = self.project.sql(query, id=self._column("id", task_id), key=key)
        return serde.loads(rows[0][0]) if rows else None

    def result(self, task_id):
        """The return value of a task that must have succeeded."""
        assert self.state(task_id) == "success", self.log(task_id)
        return self.xcom(task_id)

    def log(self, task_id):
        return self.project.cli("tasks", "logs", self.dag_id, task_id).stdout

    def _column(self, name, task_id):
        return dict(self._rows(f"task_id, {name}"))[task_id]

    def _rows(self, columns):
        latest = "SELECT max(id) FROM dag_run WHERE dag_id = :dag_id"
        query = f"SELECT {columns} FROM task_instance WHERE dag_run_id = ({latest})"
        return self.project.sql(query, dag_id=self.dag_id)
