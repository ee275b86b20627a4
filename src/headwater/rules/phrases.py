"""Words that the commands and the pages share."""

from headwater.model.runs import TaskInstance


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def instance_name(instance: TaskInstance) -> str:
    index = f"[{instance.map_index}]" if instance.map_index >= 0 else ""
    iteration = f" (iteration {instance.iteration})" if instance.iteration else ""
    return f"{instance.task_id}{index}{iteration}"
