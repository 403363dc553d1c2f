"""The names and values of a frame's fields, as people write them.

Messages do not quote a cell: in a row that has slipped by a column, it could be the patient's name.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from tfsono.errors import InputError

# For each role, the names it may have, best first.
ROLE_NAMES = {
    "image": (
        "image",
        "image_path",
        "image_file",
        "image_name",
        "file_name",
        "file_path",
        "file",
        "path",
        "img",
    ),
    "mask": ("mask", "mask_path", "mask_file", "mask_name", "segmentation"),
    "label": ("label", "class", "class_name", "label_name", "category", "structure", "name", "plane", "view"),
    "patient": (
        "patient",
        "patient_id",
        "patient_num",
        "patient_number",
        "patient_no",
        "subject",
        "subject_id",
    ),
    "split": ("split", "subset", "set", "partition"),
    "plane": ("brain_plane", "plane", "view"),
    "passed": ("passed", "pass", "pass_fail", "standard", "is_standard", "verdict", "acceptable"),
    "mask_value": ("mask_value", "mask_values"),
    "csp": ("csp", "expert_csp"),
}
FRAME_ROLES = ("patient", "split", "plane", "passed")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_VERDICT_WORDS = {
    **dict.fromkeys(
        ("pass", "passed", "yes", "y", "true", "1", "standard", "ok", "accept", "acceptable"), True
    ),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "0", "nonstandard", "notstandard"), False),
    **dict.fromkeys(("reject", "unacceptable"), False),
}
# "none" and "unknown" are left out: either can be a class.
_NO_CLASS = ("", "na", "n/a", "nan", "null")
# #N/A, #REF!, #DIV/0! and their translations; a column that was too narrow; LibreOffice's Err:502.
_SPREADSHEET_ERROR = re.compile(r"#(N/?[ADVB]|[^\s\d#]{2,12}(/0)?[!?]|##+)|Err:\d{3}", re.IGNORECASE)
_BLANK_WORDS = {"", "na", "nan", "none", "null", "unknown", "undefined", "unlabelled", "unlabeled", "unsure"}


@lru_cache(maxsize=4096)
def squeeze(text: str) -> str:
    """Only the letters and digits, in lower case: "Patient ID" and "patient_id" become alike."""
    return re.sub(r"[\W_]", "", as_name(text).casefold())


def as_text(value: Any) -> str:
    """A JSON value or a cell as trimmed text; 7.0 and 7 become alike."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()


def as_name(text: str) -> str:
    """A class's or patient's name without the differences that no one sees, such as no-break spaces."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).split())
    return "".join(filter(str.isprintable, spaced))


def as_fields(values: Mapping[str, Any]) -> dict[str, str]:
    """The plain values as text, under names like `pixel_size_mm`."""
    plain = {name: value for name, value in values.items() if not isinstance(value, dict | list)}
    return {
        re.sub(r"[\W_]+", "_", name.casefold()).strip("_"): as_text(value) for name, value in plain.items()
    }


def is_blank(text: str) -> bool:
    """Whether the text is empty, or a way of saying so, such as "n/a" or "-"."""
    return squeeze(text) in _BLANK_WORDS


def is_spreadsheet_error(text: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def is_class_name(text: str) -> bool:
    """Whether the text can be a class, unlike what programs write for a missing value."""
    return as_name(text).casefold() not in _NO_CLASS and not is_spreadsheet_error(text)


def find_name(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The one of `names` that spells the earliest of `wanted`."""
    spellings = {squeeze(name): name for name in names}
    return next((spellings[squeeze(name)] for name in wanted if squeeze(name) in spellings), None)


def parse_patient(text: str) -> str:
    """The identifier, without the ".0" that a column of numbers gains when it has a blank."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", as_name(text))


def patient_key(patient: str) -> str:
    """What two spellings of one patient share. Spreadsheets drop leading zeros and group thousands."""
    key = parse_patient(patient).casefold()
    return re.sub(r"\D", "", key).lstrip("0") or "0" if re.fullmatch(r"\d+([., ]\d{3})*", key) else key


def parse_number(value: Any, name: str) -> float:
    """A finite number, written with a decimal point or a decimal comma."""
    text = str(value).strip()
    if re.fullmatch(r"[1-9],\d{3}", text):
        raise InputError(f"{name} has a comma that could mark thousands or decimals; use a decimal point")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} is {'missing' if value in (None, '') else 'not a finite number'}")
    return number


def parse_numbers(values: Mapping[str, Any], *names: str) -> list[float]:
    """The numbers under these names."""
    return [parse_number(values.get(name), name) for name in names]


def parse_split(text: str) -> str:
    """One of "train", "val" and "test"."""
    if squeeze(text) not in SPLIT_WORDS:
        raise InputError("the split must be train, val or test")
    return SPLIT_WORDS[squeeze(text)]


def parse_yes_no(text: str, name: str) -> bool:
    """Pass or fail, in any of the usual words."""
    word = "" if re.match(r"-\d", text) else squeeze(re.sub(r"(?<=\d)[.,]0+$", "", text))
    if word not in _VERDICT_WORDS:
        raise InputError(f"{name} must be pass or fail, yes or no, true or false, or 1 or 0")
    return _VERDICT_WORDS[word]
