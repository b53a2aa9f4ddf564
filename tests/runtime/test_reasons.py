"""The status and the reason of rows with doubtful inputs."""

import numpy as np

from plantsense.runtime.block import Block
from plantsense.runtime.limits import FROZEN, MISSING, OK, OUT_OF_RANGE
from plantsense.runtime.outputs import BAD, GOOD, UNCERTAIN, Outputs
from plantsense.runtime.status import StatusRule


def test_the_three_weightiest_tags_are_named_and_the_others_counted():
    quality = [
        [OK] * 6,
        [FROZEN, OK, OK, OK, OK, MISSING],
        [OK, OK, OK, OK, OK, MISSING],
        [MISSING, FROZEN, MISSING, OUT_OF_RANGE, FROZEN, MISSING],
        [FROZEN, OK, OK, OK, OK, MISSING],
        [MISSING] * 6,
    ]
    block = Block(tuple("ABCDEF"), np.arange(6), np.zeros((6, 6)), np.array(quality, np.int8))
    outputs = Outputs.of(score=np.zeros(6))
    StatusRule().apply(outputs, block, np.array([0.1, 0.3, 0.05, 0.4, 0.15, 0]))
    assert outputs.status.tolist() == [GOOD, UNCERTAIN, GOOD, UNCERTAIN, UNCERTAIN, BAD]
    assert outputs.reason[:5].tolist() == [
        "",
        "A is frozen",
        "",
        "D is out of range; B is frozen; E is frozen (and 2 more)",
        "A is frozen",
    ]
