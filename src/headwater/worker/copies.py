"""Whether a worker's copy of a DAG file is the one that the scheduler loaded."""

import hashlib
import importlib.util
import os

from headwater.model.remote import Brief


def mismatch(brief: Brief, dags_folder: str, worker: str) -> str | None:
    if brief.source is not None:
        return None
    file, fix = brief.order.file, "Give it the same DAG files as the scheduler."
    try:
        with open(os.path.join(dags_folder, file), "rb") as stream:
            text = importlib.util.decode_source(stream.read())
    except FileNotFoundError:
        return f"The DAG file {file} is missing from {dags_folder} on worker {worker}. {fix}"
    except OSError as error:
        return f"The DAG file {file} cannot be read on worker {worker}: {error.strerror}."
    except (SyntaxError, ValueError):
        text = ""
    if hashlib.sha256(text.encode()).hexdigest() != brief.source_digest:
        return f"The DAG file {file} on worker {worker} is different from the scheduler's. {fix}"
    return None
