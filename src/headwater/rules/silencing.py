"""Findings that their author has seen and does not want to hear of again."""

import re
from collections.abc import Collection, Iterable, Mapping

from headwater.model.findings import Finding

_COMMENT = re.compile(r"#\s*headwater:\s*ignore\[([^\]]*)\]", re.IGNORECASE)


def unsilenced(
    findings: Iterable[Finding], sources: Mapping[str, str], ignored: Collection[str]
) -> list[Finding]:
    """`ignored` holds `code`, `code:dag_id` and `code:file`. A comment works for its own line.

    A comment on a line by itself works for the next line.
    """
    return [
        each
        for each in findings
        if not {each.code, f"{each.code}:{each.dag_id}", f"{each.code}:{each.file}"} & set(ignored)
        and each.code not in _codes_at(sources.get(each.file or "", ""), each.line or 0)
    ]


def _codes_at(source: str, line: int) -> set[str]:
    if not line or not _COMMENT.search(source):
        return set()
    above, own, *_ = [*["", *source.split("\n")][line - 1 : line + 1], "", ""]
    texts = [own, above] if above.lstrip().startswith("#") else [own]
    lists = (listed for text in texts for listed in _COMMENT.findall(text))
    return {code.strip().lower() for listed in lists for code in listed.split(",")}
