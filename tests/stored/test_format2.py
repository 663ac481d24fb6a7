"""Fits that the code of 84acf20 saved give the answers that it gave."""

import json
import pickle

import format2_cases as cases
import pytest
from numpy.testing import assert_allclose

import plm

EXPECTED = json.loads((cases.FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", cases.CASES)
def test_the_stored_answers_are_the_same_even_if_stored_again(name):
    fit = plm.load(cases.FOLDER / f"{name}.plm")
    for each in fit, pickle.loads(pickle.dumps(fit)):
        answers = cases.answers(each)
        assert answers.keys() == EXPECTED[name].keys()
        for key, values in EXPECTED[name].items():
            assert_allclose(answers[key], values, rtol=1e-9, atol=1e-12, err_msg=key)
