"""What must not change unnoticed, because stored runs rely on it."""

import pytest

from sensemble.trainers.job import TRAINER_VERSION
from tests.trainers import golden

RECORD = "run `python -m tests.trainers.golden`."


@pytest.mark.parametrize("case", golden.TRAININGS)
def test_seeded_losses_change_only_with_the_trainers_version(awkward, case):
    recorded = golden.recorded("losses")
    assert recorded["trainer_version"] == TRAINER_VERSION, f"For a new version, {RECORD}"
    assert case in recorded, f"For a new part, {RECORD}"
    assert golden.losses(case, awkward) == pytest.approx(recorded[case], rel=2e-4), (
        f"Seeded losses have changed. If that is meant, raise TRAINER_VERSION and {RECORD}"
    )


@pytest.mark.parametrize("case", golden.PREPROCESSINGS)
def test_a_stored_model_is_fed_what_it_was_trained_on(awkward, case):
    recorded = golden.recorded("preprocessing")
    assert case in recorded, f"For a new feature, {RECORD}"
    fed = golden.preprocessed(recorded[case]["features"], awkward)
    assert fed == pytest.approx(recorded[case]["fed"], abs=0.01), (
        "This would change stored models. Put the change behind a new key, marked `Originally`."
    )


def test_a_key_keeps_the_original_value_that_identities_leave_out():
    recorded, present = golden.recorded("original-values"), golden.original_values()
    assert present.keys() <= recorded.keys(), f"For a new key, {RECORD}"
    assert present == recorded, "A default that changes needs `Originally` with the old one."
