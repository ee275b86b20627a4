"""Authors' Markdown and Python as HTML. The libraries are imported when first needed."""

import functools
import textwrap
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MAX_COLOURED_CHARS = 60_000
_CLASSES = {
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal": "literal",
    "Token.Comment": "comment",
    "Token.Name.Function": "name",
    "Token.Name.Class": "name",
    "Token.Name.Decorator": "name",
}


def markdown(text: str) -> Markup:
    """Raw HTML stays text, and an image becomes a link, so that nothing is fetched."""
    first, _, rest = text.partition("\n")
    return Markup(_parser().render(f"{first.lstrip()}\n{textwrap.dedent(rest)}"))


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    def as_link(_renderer: object, tokens: Any, index: int, *_: object) -> str:
        image = tokens[index]
        link = Markup('<a href="{}">Image: {}</a>')
        return str(link.format(image.attrs["src"], image.content or image.attrs["src"]))

    def unaligned(_renderer: object, tokens: Any, index: int, *_: object) -> str:
        """A column's alignment is written as a style attribute, which the policy forbids."""
        return f"<{tokens[index].tag}>"

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.add_render_rule("image", as_link)
    parser.add_render_rule("th_open", unaligned)
    parser.add_render_rule("td_open", unaligned)
    return parser


@functools.lru_cache(maxsize=16)
def source_lines(text: str) -> list[Markup]:
    """A long file is left plain, as colouring it would hold up the page."""
    text = text.replace("\r\n", "\n").removesuffix("\n")
    if len(text) > _MAX_COLOURED_CHARS:
        return [escape(line) for line in text.split("\n")]
    from pygments.lexers.python import PythonLexer

    lines: list[list[str]] = [[]]
    for kind, value in PythonLexer(stripnl=False, ensurenl=False).get_tokens(text):
        name = _class_of(str(kind))
        for index, piece in enumerate(value.split("\n")):
            if index:
                lines.append([])
            lines[-1].append(
                f'<span class="{name}">{escape(piece)}</span>' if name else escape(piece)
            )
    return [Markup("".join(line)) for line in lines]


@functools.cache
def _class_of(kind: str) -> str | None:
    return next((name for prefix, name in _CLASSES.items() if kind.startswith(prefix)), None)
