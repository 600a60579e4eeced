"""Public reference data, read from `CONVEXML_DATA` or from `shared/data` beside the checkout."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("CONVEXML_DATA", ROOT.parent / "shared" / "data"))


def data_file(name):
    """Return the path of a reference file, or skip the test where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"reference data {name} is not distributed with convexml; set CONVEXML_DATA")
    return DATA / name


def course(name):
    """Return the features and the target of one of the course's tables."""
    table = np.loadtxt(data_file(f"course/{name}.csv"), delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def published(figure):
    """Return the record of one published figure of the course."""
    records = json.loads(data_file("course/expected.json").read_text())
    return next(r for r in records["reproduced"] + records["not_reproduced"] if r["id"] == figure)
