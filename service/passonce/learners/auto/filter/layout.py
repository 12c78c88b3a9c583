"""The encoder's tables: how they begin, how they are stored, and the checks that they pass on their way back."""

import numpy as np

from passonce.learners.auto.filter.options import Options
from passonce.learners.base.structured import fields_of, filled, restored, within
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS
from passonce_kernels.auto.filter.design import BIAS, DIRECTIONS, EVIDENCE, MOST_EVIDENCE
from passonce_kernels.auto.filter.encoding import (
    CODES,
    COLUMN,
    FEATURE,
    INDICATOR,
    MOST_NUMBERS,
    PLAIN,
    SCALED,
    SPARSE,
    TALLY,
    TEXT,
    UNSEEN,
    Layout,
)
from passonce_kernels.auto.filter.scaling import LEAST_SPREAD, NUMBER, SAMPLES
from passonce_kernels.structured import Record, Records

PATIENCE = 8  # sightings that earn a place in the block


def blank_layout(options: Options) -> Layout:
    tally = filled(1, TALLY, numbers=1, slots=DIRECTIONS, patience=1 if options.full else PATIENCE, sparse_scale=1.0)
    tally["word_role"] = PLAIN if options.full else TEXT
    return Layout(
        tally=tally,
        columns=np.zeros(KINDS, COLUMN),
        numbers=filled(1, NUMBER, spread=1.0, flags_presence=True),
        samples=np.zeros((1, 2, SAMPLES)),
        features=filled(DIRECTIONS, FEATURE, position=-1),
        positions=np.zeros(DIRECTIONS + options.rank + options.numbers + options.indicators, np.int64),
        room=np.array([0, options.numbers, options.indicators]),
    )


def layout_state(layout: Layout, width: int) -> State:
    tally = layout.tally[0]
    return {
        "tally": fields_of(layout.tally),
        "columns": fields_of(layout.columns[:width]),
        "numbers": fields_of(layout.numbers[: tally["numbers"]]),
        "samples": layout.samples[: tally["numbers"]],
        "features": fields_of(layout.features[: tally["slots"]]),
        "positions": layout.positions[: tally["nominated"]],
        "room": layout.room,
    }


def restored_layout(stored: Stored, width: int, most_positions: int) -> Layout:
    tallies = restored(stored.part("tally"), TALLY, 1)
    tally = tallies[0]
    stored.require(_is_sound(tally), "tally")
    count, slots, nominated, evidence = (int(tally[name]) for name in ("numbers", "slots", "nominated", "evidence"))

    columns = restored(stored.part("columns"), COLUMN, width)
    roles = columns["role"]
    bounds = np.select([roles == UNSEEN, roles == SCALED], [1, count], slots)
    stored.require(within(columns["index"], 0, bounds) and within(roles, 0, SPARSE + 1), "columns")
    stored.require(tally["columns"] == np.count_nonzero(roles), "columns")

    numbers = restored(stored.part("numbers"), NUMBER, count)
    stored.require(_are_sound(numbers, slots), "numbers")

    features = restored(stored.part("features"), FEATURE, slots)
    always_in_block = features["position"][BIAS : EVIDENCE + evidence]
    stored.require(within(always_in_block, 0) and within(features["quota"], 0, INDICATOR + 1), "features")

    positions = stored.array("positions", np.int64, nominated, within=(BIAS, slots))
    room = stored.array("room", np.int64, INDICATOR + 1, within=(0, most_positions))
    stored.require(nominated + room.sum() + MOST_EVIDENCE - evidence <= most_positions, "room")
    samples = stored.array("samples", np.float64, count, 2, SAMPLES)
    return Layout(
        tallies, columns, numbers, samples, features, np.pad(positions, (0, most_positions - nominated)), room
    )


def _is_sound(tally: Record) -> bool:
    counted = 0 <= tally["usual"] < tally["numbers"] <= MOST_NUMBERS + 1 and 0 <= tally["evidence"] <= MOST_EVIDENCE
    return (
        counted and tally["slots"] >= DIRECTIONS and tally["word_role"] in (PLAIN, TEXT) and tally["sparse_scale"] > 0
    )


def _are_sound(numbers: Records, slots: int) -> bool:
    last_codes = numbers["codes"][numbers["codes"] > 0] + np.int64(CODES - 1)
    used = np.concatenate([numbers["slot"], numbers["flag"], numbers["excess"] + np.int64(1), last_codes])
    sizes = np.concatenate([numbers["values"], numbers["deviations"], numbers["scale"]])
    return within(used, 0, slots) and within(sizes, 0) and within(numbers["spread"], LEAST_SPREAD)
