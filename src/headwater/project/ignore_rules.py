"""The rules in `.airflowignore` files."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

IGNORE_FILE = ".airflowignore"

_COMMENT = re.compile(r"\s*#.*")
_ONLY_IN_GLOBS = re.compile(r"^[!/*]|(?<![.\])])\*|/$")


@dataclass(frozen=True, slots=True)
class IgnoreRule:
    pattern: re.Pattern[str]
    folder: str = ""
    """What is cut from the front of a path before it is matched; empty or ending in a slash."""
    is_glob: bool = False
    ignores: bool = True
    """False for a glob that takes a path back with `!`."""

    def matches(self, path: str, is_folder: bool) -> bool:
        if self.is_glob and is_folder:
            path += "/"
        return self.pattern.search(path.removeprefix(self.folder)) is not None


def parse_rules(text: str, folder: str, syntax: str) -> list[IgnoreRule]:
    """The rules of the file in `folder`. A line that is not valid in its syntax ignores nothing.

    With `auto`, a line that only a glob can mean is one. Any other counts in both readings, so
    that no file is loaded that the project's Airflow, of whichever version, left alone.
    """
    rules: list[IgnoreRule | None] = []
    for raw in text.splitlines():
        line = _COMMENT.sub("", raw).strip()
        if not line:
            continue
        if syntax != "regexp":
            rules.append(_glob(line, folder))
        if syntax == "regexp" or (syntax == "auto" and _may_be_regexp(line)):
            rules.append(_regexp(line))
    return [rule for rule in rules if rule is not None]


def is_ignored(rules: Sequence[IgnoreRule], path: str, is_folder: bool) -> bool:
    """`path` is relative to the DAGs folder. The last rule that matches decides."""
    for rule in reversed(rules):
        if rule.matches(path, is_folder):
            return rule.ignores
    return False


def _may_be_regexp(line: str) -> bool:
    return not _ONLY_IN_GLOBS.search(line.removesuffix("/") if "\\" in line else line)


def _regexp(line: str) -> IgnoreRule | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return IgnoreRule(re.compile(line))
    except re.error:
        return None


def _glob(line: str, folder: str) -> IgnoreRule | None:
    import pathspec

    try:
        patterns = pathspec.GitIgnoreSpec.from_lines([line]).patterns
    except (ValueError, re.error):
        return None
    for pattern in patterns:
        regex = getattr(pattern, "regex", None)
        if regex is not None and pattern.include is not None:
            return IgnoreRule(regex, folder, is_glob=True, ignores=pattern.include)
    return None
