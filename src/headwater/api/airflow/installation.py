"""The version that is answered for, and the files that do not load."""

from importlib.metadata import version
from operator import attrgetter

from fastapi import Response

from headwater.api.access import Store, Viewer
from headwater.api.airflow.listings import Listing, by, equal, patterns
from headwater.api.airflow.views import BUNDLE, AirflowRouter, Manner, View, number_for
from headwater.api.inputs import IdInPath
from headwater.api.routing import Document
from headwater.model.errors import NotFoundError
from headwater.model.findings import LoadError
from headwater.rules.searching import Fields, search_among
from headwater.store.dags import FileState, list_files
from headwater.store.database import Database

router = AirflowRouter("About")

_ORDERS = by("filename", "id", "timestamp", import_error_id="id")
_FIELDS: Fields[FileState] = {
    "id": lambda state: number_for(state.file),
    "filename": attrgetter("file"),
    "timestamp": attrgetter("loaded_at"),
}


@router.both("GET /version")
def get_version(view: View, _caller: Viewer) -> Response:
    """Clients choose their requests by `version`, so it is that of the Airflow answered for."""
    spoken = "3.4.0" if view.is_v2 else "2.11.2"
    return view.one({"version": spoken, "git_version": f"headwater-{version('headwater')}"})


@router.v1("GET /importErrors", Listing(_ORDERS))
@router.v2(
    "GET /importErrors", Listing(_ORDERS, patterns("filename") | {"filename": equal("filename")})
)
def list_import_errors(view: View, _caller: Viewer, database: Store) -> Response:
    """One for each file."""
    found = search_among(_broken_files(database), _FIELDS, view.search)
    return view.page("import_errors", found, _document)


@router.both("GET /importErrors/{import_error_id}")
def get_import_error(
    import_error_id: IdInPath, view: View, _caller: Viewer, database: Store
) -> Response:
    for state in _broken_files(database):
        if number_for(state.file) == import_error_id:
            return view.one(_document(view, state))
    raise NotFoundError(f"No import error has the id {import_error_id}. Its file may load now.")


def _broken_files(database: Database) -> list[FileState]:
    with database.read() as tx:
        return [state for state in list_files(tx) if state.errors]


def _account(error: LoadError) -> str:
    return f"{error.traceback}\n{error.file}:{error.line or 1}: {error.message}".strip()


def _document(view: Manner, state: FileState) -> Document:
    common = {
        "import_error_id": number_for(state.file),
        "timestamp": state.loaded_at,
        "filename": state.file,
        "stack_trace": "\n\n".join(map(_account, state.errors)),
    }
    if not view.is_v2:
        return common
    return common | {"bundle_name": BUNDLE, "source_reference": None, "file_token": state.file}
