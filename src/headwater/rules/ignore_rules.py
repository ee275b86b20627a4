"""Which files of a DAGs folder are left alone: `.airflowignore`, and safe mode."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

IGNORE_FILE = ".airflowignore"

_NOT_A_PATTERN = (re.error, ValueError, OverflowError, RecursionError)
_COMMENT = re.compile(r"\s*#.*")
_ONLY_IN_GLOBS = re.compile(r"^[!/*]|(?<![.\])])\*|/$")
_ONLY_IN_REGEXPS = re.compile(r"[\\^$|(+{]|.\.\*.|^\.\*.")
_AIRFLOW_3 = re.compile(
    rb"(?:from|import) +(?:airflow\.sdk|airflow\.providers\.standard|headwater)"
)


@dataclass(frozen=True, slots=True)
class IgnoreRule:
    pattern: re.Pattern[str]
    folder: str = ""
    """What is cut from the front of a path before it is matched; empty or ending in a slash."""
    is_glob: bool = False
    ignores: bool = True
    """False for a glob that takes a path back with `!`."""
    airflow_2_only: bool = False
    """The regexp reading of a line that may as well be a glob."""

    def matches(self, path: str, is_folder: bool) -> bool:
        if self.is_glob and is_folder:
            path += "/"
        return self.pattern.search(path.removeprefix(self.folder)) is not None


def parse_rules(text: str, folder: str, syntax: str) -> list[IgnoreRule]:
    """The rules of the file in `folder`. A line that is not valid in its syntax ignores nothing.

    With `auto`, a line that only a glob can mean is one. Any other counts in both readings; but
    a plain word matches a part of a name, as in Airflow 2, only in files not written for Airflow 3.
    """
    rules: list[IgnoreRule | None] = []
    for raw in text.splitlines():
        line = _COMMENT.sub("", raw).strip()
        if not line:
            continue
        if syntax != "regexp":
            rules.append(_glob(line, folder))
        if syntax == "regexp" or (syntax == "auto" and _may_be_regexp(line, folder)):
            doubtful = syntax == "auto" and not _ONLY_IN_REGEXPS.search(line)
            rules.append(_regexp(line, airflow_2_only=doubtful))
    return [rule for rule in rules if rule is not None]


def is_ignored(
    rules: Sequence[IgnoreRule], path: str, is_folder: bool, read: Callable[[], bytes] = bytes
) -> bool:
    """`path` is relative to the DAGs folder. The last rule that matches decides."""
    for rule in reversed(rules):
        if not rule.matches(path, is_folder):
            continue
        if not rule.airflow_2_only or not (is_folder or _AIRFLOW_3.search(read())):
            return rule.ignores
    return False


def may_hold_dags(content: bytes) -> bool:
    """Safe mode: a file that mentions neither the framework nor a DAG is not imported."""
    text = content.lower().replace(b"\0", b"")
    return (b"airflow" in text or b"headwater" in text) and (b"dag" in text or b"asset" in text)


def _may_be_regexp(line: str, folder: str) -> bool:
    if line == ".*" and not folder:
        return False  # Hidden files are meant, not every DAG of the project.
    return not _ONLY_IN_GLOBS.search(line.removesuffix("/") if "\\" in line else line)


def _regexp(line: str, *, airflow_2_only: bool) -> IgnoreRule | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return IgnoreRule(re.compile(line), airflow_2_only=airflow_2_only)
    except _NOT_A_PATTERN:
        return None


def _glob(line: str, folder: str) -> IgnoreRule | None:
    import pathspec

    try:
        with warnings.catch_warnings(action="ignore"):
            patterns = pathspec.GitIgnoreSpec.from_lines([line]).patterns
    except _NOT_A_PATTERN:
        return None
    for pattern in patterns:
        regex = getattr(pattern, "regex", None)
        if regex is not None and pattern.include is not None:
            return IgnoreRule(regex, folder, is_glob=True, ignores=pattern.include)
    return None
