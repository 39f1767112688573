"""Sets keys of an oar.conf, and refuses those that would change nothing."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from batchloop.errors import BadInputError

_NUMBER = r"\d+(?:\.\d+)?"
_COLUMN = r"\w+(?: +(?:asc|desc))?"
_TARGET = rf"(?:\w+|'[\w.-]+') *=> *{_NUMBER}"
# OAR puts an order into its SQL, and runs targets as Perl. So a value must have just this form.
_WHOLE = (r"\d+", "a whole number from 0")
_FACTOR = (_NUMBER, "a number from 0")
_ORDER = (rf"{_COLUMN}(?: *, *{_COLUMN})*", 'columns such as "network_address DESC, resource_id"')
_TARGETS = (rf"\{{ *(?:{_TARGET} *,? *)*\}}", 'shares such as "{ ada => 75, bob => 25 }"')
_ANY = (r"[\w .,:/+-]+", "letters, digits, blanks and any of . , : / + -")
# The keys that OAR's schedulers read, less those that the bridge replaces.
_FORMS = {
    "SCHEDULER_JOB_SECURITY_TIME": _WHOLE,
    "SCHEDULER_GANTT_HOLE_MINIMUM_TIME": _WHOLE,
    "SCHEDULER_BESTEFFORT_KILL_DURATION_BEFORE_RESERVATION": _WHOLE,
    "RESERVATION_WAITING_RESOURCES_TIMEOUT": _WHOLE,
    "SCHEDULER_RESOURCE_ORDER": _ORDER,
    "SCHEDULER_RESOURCE_ORDER_ADV_RESERVATIONS": _ORDER,
    "SCHEDULER_PRIORITY_HIERARCHY_ORDER": (r"[\w/]+", 'columns such as "/network_address/"'),
    "SCHEDULER_FAIRSHARING_MAX_JOB_PER_USER": _WHOLE,
    "SCHEDULER_FAIRSHARING_WINDOW_SIZE": _WHOLE,
    "SCHEDULER_FAIRSHARING_COEF_PROJECT": _FACTOR,
    "SCHEDULER_FAIRSHARING_COEF_USER": _FACTOR,
    "SCHEDULER_FAIRSHARING_COEF_USER_ASK": _FACTOR,
    "SCHEDULER_FAIRSHARING_PROJECT_TARGETS": _TARGETS,
    "SCHEDULER_FAIRSHARING_USER_TARGETS": _TARGETS,
}


def set_oar_keys(
    text: str, values: Mapping[str, Any], scheduler: str, own_code: bytes
) -> tuple[str, dict[str, str]]:
    """The new text, and what is set in it.

    `scheduler` is the name of one of OAR's, or empty. `own_code` is that of the user's scheduler
    and admission rules, which may read further keys.
    """
    lines = text.splitlines()
    changes: dict[str, str] = {}
    for name, value in values.items():
        key = name.strip().upper().replace("-", "_")
        if key in changes:
            raise BadInputError(f"two of the keys {', '.join(values)} mean the same")
        pattern, expected = _form_of(key, scheduler, own_code)
        is_whole = isinstance(value, float) and value.is_integer()
        word = changes[key] = str(int(value) if is_whole else value).strip(" ")
        if word and not re.fullmatch(pattern, word, re.ASCII | re.IGNORECASE):
            raise BadInputError(f"{key}: expected {expected}, found {value!r:.60}")
        places = [at for at, line in enumerate(lines) if _entry_of(line)[0] == key]
        if not word:
            lines = ["" if at in places else line for at, line in enumerate(lines)]
        elif not places:
            lines.append(f'{key}="{word}"')
        elif (
            _entry_of(lines[places[-1]])[1] != word
        ):  # Of two lines with one key, the later counts.
            lines[places[-1]] = f'{key}="{word}"'
    return "".join(f"{line}\n" for line in lines), changes


def _entry_of(line: str) -> tuple[str, str]:
    key, _, value = line.partition("#")[0].partition("=")
    return key.strip().upper(), value.strip().strip("\"'")


def _form_of(key: str, scheduler: str, own_code: bytes) -> tuple[str, str]:
    if key in _FORMS:
        if "FAIRSHARING" in key and scheduler and "fairsharing" not in scheduler:
            raise BadInputError(f"{key} would change nothing: {scheduler} has no fair sharing")
        return _FORMS[key]
    if re.fullmatch(r"\w+", key, re.ASCII) and re.search(rb"\b%b\b" % key.encode(), own_code):
        return _ANY
    near = difflib.get_close_matches(key, _FORMS, cutoff=0.7)
    raise BadInputError(
        f"{key!r:.80} is misspelt, or is no key of oar.conf that a simulation follows"
        + (f"; the nearest is {near[0]}" if near else "")
    )
