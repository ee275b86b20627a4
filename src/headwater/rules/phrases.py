"""Words that the commands and the pages share."""

from headwater.model.runs import TaskInstance


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def instance_name(instance: TaskInstance) -> str:
    index = f"[{instance.map_index}]" if instance.map_index >= 0 else ""
    iteration = f" (iteration {instance.iteration})" if instance.iteration else ""
    return f"{instance.task_id}{index}{iteration}"
