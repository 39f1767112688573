"""Sets keys of a slurm.conf, and refuses those that would change nothing."""

import difflib
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from batchloop.errors import BadInputError
from batchloop.lab.site.conf_files import Conf, Line
from batchloop.lab.site.slurm_keys import ITEMS, OF_PARTITIONS, SETTINGS, Key
from batchloop.lab.site.slurm_needs import items_of, reasons_to_ignore
from batchloop.quantities import parse_duration

# A blank, a quote, a backslash or a "#" could begin another key, line or comment.
_WORD = re.compile(r"[\w.,:;/=+*@%&|()\[\]{}-]*", re.ASCII)
_RESOURCE = re.compile(r"cpu|mem|node|energy|(gres|license|bb)/[\w:.-]+", re.IGNORECASE | re.ASCII)
_SLURM_TIME = re.compile(r"(\d+-)?\d+(:\d+){0,2}|unlimited|infinite", re.IGNORECASE | re.ASCII)
# SelectTypeParameters has only one of these.
_UNIT = re.compile("cr_(cpu|core|socket)(_memory)?|cr_memory", re.IGNORECASE)
_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
# To slurm-model's parameters of these names a bare number is seconds, and to Slurm it is minutes.
NEED_A_UNIT = ("prioritymaxage", "prioritydecayhalflife")
_ALL_PARTITIONS = "PartitionName"


@dataclass(frozen=True)
class Target:
    """What a study's name stands for: a key of the cluster or of a partition, or an item of one."""

    key: Key
    item: Key | None = None
    partition: str | None = None

    @property
    def leaf(self) -> Key:
        return self.item or self.key

    def __str__(self) -> str:
        of_partition = () if self.partition is None else (_ALL_PARTITIONS, self.partition)
        return ".".join([*of_partition, self.key.name, *([self.item.name] if self.item else [])])


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _short_names() -> dict[str, Key]:
    return ITEMS["schedulerparameters"] | SETTINGS


def is_meant_for_slurm(name: str) -> bool:
    """As against one of slurm-model's own parameters, such as `resize`."""
    is_like_one = difflib.get_close_matches(_plain(name), _short_names(), cutoff=0.8)
    return bool(is_like_one or re.search(r"\.|[a-z][A-Z]|^bf_", name))


def _look_up(word: str, table: Mapping[str, Key], name: str) -> Key:
    if _plain(word) in table:
        return table[_plain(word)]
    near = [table[key].name for key in difflib.get_close_matches(_plain(word), table, cutoff=0.7)]
    raise BadInputError(
        f"{name!r:.80} is misspelt, or is no key of slurm.conf that a simulation follows"
        + (f"; the nearest is {near[0]}" if near else "")
    )


def _item_of(key: Key, word: str, name: str) -> Key:
    if key.form == "weights" and _RESOURCE.fullmatch(word):
        return Key(word)
    if key.form == "weights":
        raise BadInputError(f"{name!r:.80}: expected a resource such as CPU, Mem or GRES/gpu")
    if key.form != "list":
        raise BadInputError(f"{name!r:.80}: {key.name} is no list of items")
    return _look_up(word, ITEMS[key.name.lower()], name)


def target_of(name: str) -> Target:
    first, _, rest = name.partition(".")
    if _plain(first) in ("partitionname", "partition", "partitions"):
        partition, _, word = rest.rpartition(".")
        if not partition:
            raise BadInputError(f"expected {_ALL_PARTITIONS}.NAME.KEY, found {name!r:.80}")
        return Target(_look_up(word, OF_PARTITIONS, name), partition=partition)
    if not rest and _plain(first) in OF_PARTITIONS.keys() - SETTINGS.keys():
        raise BadInputError(f"{name} is a key of a partition: write {_ALL_PARTITIONS}.NAME.{name}")
    key = _look_up(first, _short_names(), name)
    if rest:
        return Target(key, _item_of(key, rest, name))
    return (
        Target(key)
        if key.name.lower() in SETTINGS
        else Target(SETTINGS["schedulerparameters"], key)
    )


def set_keys(
    conf: Conf, values: Mapping[str, Any], *, is_model: bool, set_before: Collection[str] = ()
) -> dict[Target, str]:
    """Returns what it has set, where a whole list counts as those of its items that are new."""
    targets = {target_of(name): value for name, value in values.items()}
    if len(targets) < len(values):
        raise BadInputError(f"two of the keys {', '.join(values)} mean the same")
    changes: dict[Target, str] = {}
    # An item goes into the list that the study gives, if it gives both.
    for target in sorted(targets, key=lambda target: target.item is not None):
        _check_followed(target, is_model)
        word = _as_word(target, targets[target])
        if target.partition is not None:
            _set_in_partition(conf, target, word, is_model)
        elif target.item:
            _set_item(conf, target, word)
        elif target.key.form in ("list", "weights"):
            changes |= _new_items(conf, target, word, is_model)
            conf.set(target.key.name, word)
            continue
        else:
            conf.set(target.key.name, word)
        changes[target] = word
    varied = {name.rpartition(".")[2].lower() for name in (*map(str, changes), *set_before)}
    for target in changes:
        beside = _partition_of(conf, target)[1] if target.partition is not None else {}
        for key in filter(None, (target.key, target.item)):
            for reason in reasons_to_ignore(conf, key, beside, varied):
                raise BadInputError(f"{target} would change nothing in {conf.name}: {reason}")
    return changes


def value_in(conf: Conf, name: str) -> str | None:
    """None if the file leaves it to Slurm's default. A flag that is set has the value "YES"."""
    target = target_of(name)
    entries = conf.settings() if target.partition is None else _partition_of(conf, target)[1]
    value = entries.get(target.key.name.lower())
    if not target.item:
        return value
    item = items_of(value or "").get(target.item.name.lower())
    return item and (item.partition("=")[2] or "YES")


def _check_followed(target: Target, is_model: bool) -> None:
    followers = {target.key.followed_by, target.leaf.followed_by}
    if "neither" in followers:
        raise BadInputError(
            f"{target} would change nothing: it concerns the work of Slurm's programs, which takes "
            "no time in a simulation, or is always in force there"
        )
    if is_model and "slurm" in followers:
        raise BadInputError(f'slurm-model does not follow {target}; the policy "slurm" does')


def _as_word(target: Target, value: Any) -> str:
    """As it stands in the file. It is empty for a key that is to go."""
    key = target.leaf
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip(" ")
    expected = "one word, without blanks, quotes, backslashes or #"
    if not text:
        return ""
    if key.form in ("flag", "answer"):
        expected = "true or false"
        if text.lower() in _ANSWERS:
            return "YES" if _ANSWERS[text.lower()] else "NO" if key.form == "answer" else ""
    elif key.form == "whole":
        expected = f"a whole number from {key.least} to {key.most}"
        text = str(int(value)) if isinstance(value, bool) and key.most == 1 else text
        is_endless = key.name.startswith("Max") and text.upper() == "UNLIMITED"
        is_whole = re.fullmatch(r"-?\d{1,10}", text, re.ASCII)
        # Slurm would read a leading 0 as the sign of an octal number.
        if (
            is_whole
            and key.least <= int(text) <= key.most
            and (key.least >= 0 or int(text) or not target.item)
        ):
            return str(int(text))
        if is_endless:
            return text
        if is_whole and not int(text) and key.least < 0:
            expected += ", but not 0"
    elif key.form == "time":
        expected = "a time such as 90m, 7d, 12:00:00 or 3-0"
        if text.isdecimal() and text.strip("0") and key.name.lower() in NEED_A_UNIT:
            expected += ", since a bare number may mean minutes or seconds"
        elif _SLURM_TIME.fullmatch(text):
            return text
        elif time := _in_slurms_notation(text):
            return time
    elif target.key.form == "weights" and target.item:
        expected = "a number from 0"
        if re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d+)?[KMGT]?", text, re.ASCII | re.IGNORECASE):
            return text
    elif key.words:
        expected = f"one of {key.words.replace(' ', ', ')}"
        if text.lower() in key.words.split():
            return text
    elif type(value) in (str, int) and _WORD.fullmatch(text):
        return text
    raise BadInputError(f"{target}: expected {expected}, found {value!r:.60}")


def _in_slurms_notation(text: str) -> str | None:
    """Slurm rounds these times up to minutes."""
    try:
        hours, minutes = divmod(math.ceil(parse_duration(text) / 60), 60)
    except BadInputError:
        return None
    has_unit = re.search(r"[a-z]\s*$", text, re.IGNORECASE)
    return f"{hours // 24}-{hours % 24:02}:{minutes:02}:00" if has_unit else None


def _partition_of(conf: Conf, target: Target) -> tuple[Line, dict[str, str]]:
    partitions = {record[1]["partitionname"]: record for record in conf.records("partitionname")}
    if target.partition not in partitions:
        raise BadInputError(
            f"{target}: expected a partition of {conf.name}, which has "
            f"{', '.join(partitions) or 'none'}"
        )
    return partitions[target.partition]


def _set_in_partition(conf: Conf, target: Target, word: str, is_model: bool) -> None:
    line, _ = _partition_of(conf, target)
    if target.key.name == "OverSubscribe":
        line.remove("Shared")  # its old name
        takes_turns = "gang" in conf.settings().get("preemptmode", "").lower() and not is_model
        if re.fullmatch("(force|yes)(:(?!1$).*)?", word.lower()) and not takes_turns:
            raise BadInputError(
                f"{target}={word} would change nothing: jobs get the same cores only under the "
                'policy "slurm" with PreemptMode=GANG'
            )
    if target.key.name == "Default" and word == "YES":
        for other, entries in conf.records("partitionname"):
            if other is not line and _ANSWERS.get(entries.get("default", "").lower()):
                other.set("Default", "NO")
    if word:
        line.set(target.key.name, word)
        return
    line.remove(target.key.name)
    if target.key.name.lower() in _partition_of(conf, target)[1]:
        raise BadInputError(f"{target}: it comes from PartitionName=DEFAULT, so give it a value")


def _set_item(conf: Conf, target: Target, word: str) -> None:
    before = conf.settings().get(target.key.name.lower(), "")
    items, name = items_of(before), target.leaf.name
    if not word:
        items.pop(name.lower(), None)
    else:
        if _UNIT.fullmatch(name):
            for other in {*filter(_UNIT.fullmatch, items)} - {name.lower()}:
                del items[other]
        name = items.get(name.lower(), name).partition("=")[0]
        items[name.lower()] = name if target.leaf.form == "flag" else f"{name}={word}"
    if items != items_of(before):
        conf.set(target.key.name, ",".join(items.values()))


def _new_items(conf: Conf, whole: Target, value: str, is_model: bool) -> dict[Target, str]:
    """Checks them. An item that nobody follows may come along with one that counts."""
    before = items_of(conf.settings().get(whole.key.name.lower(), ""))
    after = items_of(value)
    changes, idle = {}, []
    for name, item in after.items():
        if item.lower() == before.get(name, "").lower():
            continue
        word, has_value, given = item.partition("=")
        target = Target(whole.key, _item_of(whole.key, word, f"{whole}.{word}"))
        if target.leaf.followed_by == "neither":
            idle.append(target)
            continue
        _check_followed(target, is_model)
        if bool(has_value) == (target.leaf.form == "flag") or (has_value and not given):
            form = word if has_value and given else f"{word}=VALUE"
            raise BadInputError(f"{whole}: expected {form}, found {item!r}")
        changes[target] = _as_word(target, given or True)
    known = ITEMS.get(whole.key.name.lower(), {})
    gone = [Target(whole.key, known.get(name, Key(name))) for name in before if name not in after]
    counts = ("both",) if is_model else ("both", "slurm")
    if not changes and not any(target.leaf.followed_by in counts for target in gone):
        for target in (*idle, *gone):
            _check_followed(target, is_model)
    return changes
