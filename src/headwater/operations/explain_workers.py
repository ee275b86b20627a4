"""What a task instance waits for between the scheduler and a worker."""

from headwater.model.definitions import TaskDefinition
from headwater.model.reasons import Reason
from headwater.model.remote import DECLINED
from headwater.model.runs import TaskInstance
from headwater.model.states import TaskState
from headwater.operations.explain_scene import Scene
from headwater.rules.queues import queue_obstacle


def worker_wait(scene: Scene, task: TaskDefinition, instance: TaskInstance) -> Reason | None:
    """Of one that is scheduled and has a slot, or is queued. None if there are no workers."""
    if scene.broker is None:
        return None
    under_way = [each for each in scene.assignments.values() if not each.reported]
    running = sum(each.queue == task.queue and each.worker is not None for each in under_way)
    if held := queue_obstacle(task.queue, scene.broker, scene.workers, running, scene.now):
        return held
    if instance.reason and instance.reason.startswith(DECLINED):
        return Reason("worker_declined", instance.reason.rstrip("."))
    if instance.state is TaskState.QUEUED:
        return Reason("starting", f"it is on its way to a worker, in queue {task.queue!r}")
    if any(each.queue == task.queue and each.worker is None for each in under_way):
        return Reason("starting", f"it waits behind other tasks for queue {task.queue!r}")
    return None


def where_running(scene: Scene, instance: TaskInstance) -> str:
    """Words to append, with their leading space."""
    assignment = scene.assignments.get(instance.id)
    return f" on worker {assignment.worker}" if assignment and assignment.worker else ""
