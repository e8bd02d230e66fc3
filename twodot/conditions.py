"""The four conditions, and the ids of trials."""

from typing import Literal

Relation = Literal["same", "different"]
Distance = Literal["close", "far"]

RELATIONS: tuple[Relation, ...] = ("same", "different")
DISTANCES: tuple[Distance, ...] = ("close", "far")
CELLS: tuple[tuple[Relation, Distance], ...] = tuple((r, d) for r in RELATIONS for d in DISTANCES)
CONDITIONS: tuple[str, ...] = tuple(f"{relation}-{distance}" for relation, distance in CELLS)

# How tables spell them, for Table.choices.
RELATION_SPELLINGS = {"same": "same", "different": "different", "diff": "different"}
DISTANCE_SPELLINGS = {"close": "close", "near": "close", "far": "far"}


def trial_id(image: str, relation: str, distance: str) -> str:
    return f"{image}-{relation}-{distance}"
