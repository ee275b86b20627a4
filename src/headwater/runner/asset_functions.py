"""Finding a check or an alert's callback, in whichever file put it on the asset."""

from headwater.model.errors import NotFoundError
from headwater.model.options import AssetFunction
from headwater.runner.loader import load_file
from headwater.sdk import channel
from headwater.sdk.asset_functions import Function, function_at_hand


def find_function(uri: str, wanted: AssetFunction) -> Function:
    """Imports a DAG file that declares it, unless this process has it already."""
    cause = "its file no longer declares it"
    files = iter(wanted.files)
    while (found := function_at_hand(uri, wanted)) is None:
        file, connected = next(files, None), channel.connected()
        if file is None or connected is None:
            raise NotFoundError(f"{wanted.name} could not be run, as {cause}")
        errors = load_file(file, connected.settings).load.errors
        cause = f"{file} does not load: {errors[0].message}" if errors else cause
    return found
