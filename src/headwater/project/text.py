"""Reading the small text files that people write by hand, however their editor saved them."""

import codecs
from pathlib import Path

from headwater.model.errors import InvalidError, NotFoundError

# UTF-32's marks begin with UTF-16's, so they are tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode_text(data: bytes, source: str) -> str:
    """The text, without a byte-order mark and with Unix line ends."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidError(f"{source}, line {line}, is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise InvalidError(f"{source} is not UTF-8 text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except FileNotFoundError:
        raise NotFoundError(f"{path} does not exist.") from None
    except OSError as error:
        raise InvalidError(f"{path} cannot be read: {error.strerror}.") from None


def written_path(text: str, base: Path) -> Path:
    """A path as it is written in such a file: from `base`, or from a home folder."""
    try:
        return base / Path(text).expanduser()
    except RuntimeError:
        raise InvalidError(f"{text!r} begins with ~, but no such user has a home folder.") from None
