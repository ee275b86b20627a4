"""Where `up` starts the HTTP server, so that it can run commands for remote callers."""

from headwater.api.own.commands import Work
from headwater.app.server.serving import main
from headwater.model.access import Caller
from headwater.model.commands import CommandCall
from headwater.model.settings import Settings
from headwater.store.database import Database


def prepare_command(
    call: CommandCall, caller: Caller, database: Database, settings: Settings
) -> Work:
    """The commands are imported only once one is called."""
    from headwater.cli.served import prepare

    return prepare(call, caller, database, settings)


if __name__ == "__main__":
    main(prepare_command)
