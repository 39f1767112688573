"""The quote that keeps a spreadsheet from running a cell of text as a formula."""

import re

# Text that has quotes before a formula gets one more, so that a reader can always take one away.
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
GUARD = re.compile(f"^'(?={_FORMULA})")


def guarded(text: str) -> str:
    return f"'{text}" if re.match(_FORMULA, text) and not _NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return GUARD.sub("", text)
