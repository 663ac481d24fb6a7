"""Fits that only format 2 can hold, and the answers that they must give again.

Run as a script, this writes the folder `format2` with the code of commit 84acf20. Check that commit
out into a folder OLD, and from the project's root run

    PYTHONPATH=OLD python tests/stored/format2_cases.py
"""

import json
from pathlib import Path

import format1_cases
import numpy as np

import plm

FOLDER = Path(__file__).parent / "format2"
CASES = {
    "mixed": "y ~ x + s(u) + (1 + x | unit)",
    "slopes": "y ~ x + i(g, ref='b') + s(u) | unit[v]",
    "groups": "y ~ x + s(u, by=g)",
}


def table():
    data = format1_cases.table()
    return data.assign(unit=np.arange(len(data)) % 11)


def answers(fit):
    found = {
        "params": fit.params,
        "cov": fit.cov_params(),
        "intervals": fit.conf_int(),
        "predictions": fit.predict(table().head(20)),
    }
    if "(1 + x | unit)" in fit.summary().facts:
        found["variances"] = fit.variance_components["variance"]
    return {key: np.asarray(value).tolist() for key, value in found.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    fits = {name: plm.fit(formula, table()) for name, formula in CASES.items()}
    for name, fit in fits.items():
        fit.save(FOLDER / f"{name}.plm")
    lines = (f'"{name}": {json.dumps(answers(fit))}' for name, fit in fits.items())
    (FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
