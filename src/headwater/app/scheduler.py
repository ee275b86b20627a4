"""The scheduler alone, with the tasks that run on its machine."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

from headwater.app.leadership import Leadership
from headwater.app.signals import stop_requests
from headwater.app.stores import await_store, make_folder, store_of
from headwater.executors.followed import FollowedExecutor
from headwater.model.happenings import Happening, Trouble
from headwater.model.settings import Settings
from headwater.operations.installation import key_problem
from headwater.system.collector import keep_pauses_short


def schedule(settings: Settings, listener: Callable[[Happening], None]) -> None:
    """Returns once it has been asked to stop, and has."""

    def say(message: str) -> None:
        listener(Trouble(datetime.now(UTC), message))

    with ExitStack() as stack:
        stops = stack.enter_context(stop_requests())
        make_folder(Path(settings.home))
        database = stack.enter_context(closing(store_of(settings, create=True)))

        def check_key() -> None:
            if problem := key_problem(database):
                say(problem)

        if not await_store(database, check_key, say, lambda: stops.count() > 0):
            return
        executor = stack.enter_context(closing(FollowedExecutor(settings, watch=True)))
        if settings.openlineage_url:
            from headwater.app.lineage import LineageQueue

            listener = stack.enter_context(closing(LineageQueue(settings, listener)))
        leadership = Leadership(settings, database, executor, listener, is_alone=False)
        stack.enter_context(closing(leadership))
        leadership.declare_ready()
        keep_pauses_short()
        while not stops.count():
            leadership.step([stops.descriptor])
        leadership.drain(stops)
