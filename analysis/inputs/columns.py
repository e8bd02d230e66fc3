"""Which column of a long table holds what."""

import re

from twodot.errors import TwodotError, name_some
from twodot.settings.analysis import Columns
from twodot.tables import Table, column_key

# The first name that a table has is taken. In the authors' logs `subj_id` is a slot that several
# people share, and `image`, `image_id` and `distance` are not what twodot means by them.
ALIASES = {
    "participant": (
        "participant", "participant_id", "recording_session_label", "subject", "subject_id",
        "subject_nr", "subj", "subj_id", "sub",
    ),
    "image": ("img_id", "image", "image_id", "img", "image_file", "image_name", "stimulus"),
    "relation": ("same_diff", "relation"),
    "distance": ("close_far", "distance"),
    "condition": ("condition",),
    "outcome": ("outcome",),
    "correct": ("correct", "is_correct", "accuracy", "acc", "corr"),
    "response": ("response", "rt_event_button_id", "button", "answer"),
    "same_button": ("same_button", "same_key"),
    "aborted": ("aborted", "fixation_break"),
    "phase": ("phase", "trial_type"),
    "block": ("block", "block_id"),
    "order": ("order", "trial_index_", "trial_index", "trial_number", "thisrow.t"),
}  # fmt: skip
_RT_STEMS = ("rt", "response_time", "reaction_time")
_RT = re.compile(rf"(?:{'|'.join(_RT_STEMS)})(?:_?[(\[]?[a-z]*s(?:ec)?[)\]]?)?|.+\.rt")


def header_names(mapped: Columns) -> list[str]:
    """Names by which to recognise the header row."""
    own = [name for name in mapped.model_dump().values() if name]
    firsts = ["participant", "image", "relation", "distance", "rt", "correct"]
    return list(dict.fromkeys([*own, *firsts, *(n for names in ALIASES.values() for n in names)]))


def find_columns(table: Table, mapped: Columns) -> dict[str, str]:
    """Role -> the table's column, for each role that it has."""
    chosen = {role: column_key(name) for role, name in mapped.model_dump().items() if name}
    for role, column in chosen.items():
        if column not in table:
            raise TwodotError(
                f"{table.path} has no column '{getattr(mapped, role)}', which the setting "
                f"analysis.columns.{role} names. It has {name_some(table.headers.values(), 30)}."
            )
    found = {
        role: present[0]
        for role, names in ALIASES.items()
        if (present := [name for name in names if name in table and name not in chosen.values()])
    }
    if "correct" in chosen or "response" in chosen:
        found.pop("outcome", None)
    return found | chosen


def find_rt(table: Table, columns: dict[str, str]) -> dict[str, str]:
    """The RT column of a table of main trials, and for PsychoPy that component's other columns."""
    names = [columns["rt"]] if "rt" in columns else list(filter(_RT.fullmatch, table.headers))
    if len(names) > 1:  # PsychoPy also logs the instructions' keys, and each column twice
        filled = [name for name in names if not table.is_missing(name).all()] or names[:1]
        names = list({tuple(table.cells[name]): name for name in reversed(filled)}.values())
    if len(names) > 1:
        raise TwodotError(
            f"{table.path} has several columns of RTs: "
            f"{name_some(table.headers[name] for name in names)}. {how_to_map('rt')}"
        )
    if not names:
        raise lacks(table, "rt")
    component = names[0].removesuffix(".rt")
    siblings = {"correct": f"{component}.corr", "response": f"{component}.keys"}
    return {"rt": names[0]} | {role: name for role, name in siblings.items() if name in table}


def how_to_map(role: str) -> str:
    return f'Name the column in the study file: [analysis.columns] {role} = "...".'


def lacks(table: Table, role: str) -> TwodotError:
    return TwodotError(
        f"{table.path} has no column for '{role}' among "
        f"{name_some(table.headers.values(), 30)}. {how_to_map(role)}"
    )
