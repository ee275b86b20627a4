"""`headwater python`."""

import sys
from pathlib import Path

import click


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option("--dags", type=click.Path(path_type=Path), help="[default: the script's, or ./dags]")
@click.option("--home", metavar="FOLDER", help="State and logs. [default: .headwater]")
@click.option("--db", metavar="URL", help="A database instead of the home's SQLite file.")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def python(dags: Path | None, arguments: tuple[str, ...], **flags: str | None) -> None:
    """Run Python with the airflow names importable.

    For example `headwater python dags/shop.py`, or `headwater python -m pytest`.
    """
    from headwater.app.python import run_python
    from headwater.project.layout import is_in_dags_folder
    from headwater.project.settings import load_settings

    if dags is None and arguments and arguments[0].endswith(".py") and Path(arguments[0]).is_file():
        script = Path(arguments[0])
        dags = script if is_in_dags_folder(script) or not Path("dags").is_dir() else None
    sys.exit(run_python(load_settings(dags, **flags), arguments))
