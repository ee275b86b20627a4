"""Reading the options that `headwater.toml` gives to DAGs and assets."""

from pathlib import Path

from headwater.model.settings import RunnerSettings
from headwater.project.settings import find_settings_file, read_settings_file
from headwater.rules.option_values import naming
from headwater.rules.sections import Sections, sections_of


def sections_file(settings: RunnerSettings) -> Path | None:
    return find_settings_file(Path(settings.dags_folder), Path(settings.project_folder))


def read_sections(settings: RunnerSettings) -> Sections:
    if (file := sections_file(settings)) is None:
        return Sections()
    table = read_settings_file(file)
    with naming(str(file)):
        return sections_of(table)
