"""Shows the characters that a terminal, a parser or a reader would otherwise act on, as Python escapes."""

import re

# Controls other than tab and newline, line separators, direction marks, surrogates, and what XML forbids.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """`text` with its lines and tabs, and no other control character."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """The same for a name or a table cell, which must not begin a line of its own."""
    return visible(text).replace("\n", r"\n").replace("\t", r"\t")
