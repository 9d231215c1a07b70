"""Quaternions and IMU features against SciPy, and against a real armband."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sensemble.data import readers
from sensemble.trainers import TRANSFORMS
from sensemble.trainers.batch import Batch
from sensemble.trainers.features import Features, geometry, quaternions
from sensemble.trainers.features.corrections import Handedness, UpsideDown
from tests.helpers import SHARED_DATA, store
from tests.trainers.batches import clip_of, raw_batch

SEEDS = st.integers(0, 9999)
MIRROR = np.diag([-1.0, 1, 1])


def scipy(q):
    return Rotation.from_quat(np.asarray(q), scalar_first=True)


def assert_same_rotations(q, expected):
    assert (scipy(q) * expected.inv()).magnitude().max() < 1e-5


def derived(batch, feature, sensor):
    return clip_of(Features(derive={feature: None}).derived(batch), 0, f"{sensor}_{feature}")


@given(SEEDS)
def test_each_operation_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    p, q = quaternions.unit(torch.from_numpy(rng.normal(size=(2, 20, 4))))
    vectors = rng.normal(size=(20, 3))
    assert_same_rotations(quaternions.multiply(p, q), scipy(p) * scipy(q))
    assert_same_rotations(quaternions.inverse(q), scipy(q).inv())
    assert_same_rotations(
        quaternions.from_rotation_vector(torch.from_numpy(vectors)), Rotation.from_rotvec(vectors)
    )
    pairs = [
        (quaternions.rotate(q, torch.from_numpy(vectors)), scipy(q).apply(vectors)),
        (quaternions.rotation_vector(q), scipy(q).as_rotvec()),
        (quaternions.angle(q)[:, 0], scipy(q).magnitude()),
        (quaternions.roll_pitch_yaw(q), scipy(q).as_euler("xyz")),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_no_rotation_at_all_is_no_special_case():
    still = quaternions.from_rotation_vector(torch.zeros(3))
    assert (still.tolist(), quaternions.rotation_vector(-still).tolist()) == ([1, 0, 0, 0], [0] * 3)


@given(SEEDS)
def test_imu_features_agree_with_scipy(seed):
    batch = raw_batch([12], seed)
    attitude, acc = scipy(clip_of(batch, 0, "rot")), clip_of(batch, 0, "acc")
    step = attitude[:-1].inv() * attitude[1:]
    pairs = [
        (derived(batch, "gravity_free", "acc"), acc - attitude.inv().apply([0, 0, 1])),
        (derived(batch, "angular_velocity", "rot")[:-1], step.as_rotvec() * 50),
        (derived(batch, "angular_distance", "rot")[:-1, 0], step.magnitude()),
        (derived(batch, "rotation_angle", "rot")[:, 0], attitude.magnitude()),
        (derived(batch, "jerk", "acc")[:-1], np.diff(acc, axis=0) * 50),
        (derived(batch, "snap", "acc")[:-2] / 2500, np.diff(acc, 2, axis=0)),
        (derived(batch, "magnitude", "acc")[:, 0], np.linalg.norm(acc, axis=1)),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert_same_rotations(
        derived(batch, "relative_quaternion", "rot"), attitude[0].inv() * attitude
    )


@given(SEEDS)
def test_turning_and_mirroring_agree_with_scipy(seed):
    batch, degrees = raw_batch([6], seed), np.random.default_rng(seed).uniform(-90, 90, (1, 3))
    attitude, turn = scipy(clip_of(batch, 0, "rot")), Rotation.from_rotvec(degrees[0], degrees=True)
    turned = geometry.turned(batch, degrees)
    assert_same_rotations(clip_of(turned, 0, "rot"), attitude * turn)
    for name in ("acc", "gyro"):
        expected = turn.inv().apply(clip_of(batch, 0, name))
        np.testing.assert_allclose(clip_of(turned, 0, name), expected, atol=1e-5)
    heading = Rotation.from_euler("z", degrees[0, 0], degrees=True)
    assert_same_rotations(
        clip_of(geometry.headed(batch, degrees[:, 0]), 0, "rot"), heading * attitude
    )
    reflected = Rotation.from_matrix(MIRROR @ attitude.as_matrix() @ MIRROR)
    assert_same_rotations(clip_of(geometry.mirrored(batch), 0, "rot"), reflected)


def transform(name, **options):
    chosen = TRANSFORMS.available()[name](chance=1, **options)
    return lambda batch: chosen(batch, np.random.default_rng(0))


MOVES = {
    "mirror": transform("mirror"),
    "tilt": transform("tilt", degrees=40, axes="xyz"),
    "heading": transform("heading"),
    "other hand": Handedness(values=1, turn=-110).correct,
    "upside down": UpsideDown(values="s1").correct,
}


@pytest.mark.parametrize("move", MOVES)
@given(seed=SEEDS)
def test_no_move_changes_the_size_of_the_gravity_free_acceleration(move, seed):
    batch = raw_batch([9], seed)
    moved = MOVES[move](batch)
    before, after = (derived(stage, "gravity_free", "acc") for stage in (batch, moved))
    assert not torch.allclose(moved.sensors["rot"], batch.sensors["rot"])
    np.testing.assert_allclose(*np.linalg.norm([before, after], axis=2), atol=1e-5)


@pytest.mark.parametrize("move", MOVES)
def test_a_gyroscope_stays_true_to_its_quaternion(move):
    batch = raw_batch([9])
    batch.sensors["gyro"][0] = torch.from_numpy(derived(batch, "angular_velocity", "rot"))
    moved = MOVES[move](batch)
    np.testing.assert_allclose(
        clip_of(moved, 0, "gyro"), derived(moved, "angular_velocity", "rot"), atol=1e-3
    )


def test_signs_are_made_continuous_across_gaps():
    batch = raw_batch([4])
    q = torch.tensor([0.6, 0.8, 0, 0])
    batch.sensors["rot"][0] = torch.stack([-q, 2 * q, 0 * q, -q])
    continuous = clip_of(geometry.with_continuous_quaternions(batch), 0, "rot")
    np.testing.assert_allclose(continuous, [q, q, q * np.nan, q], atol=1e-6)


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="the real recordings are not here")
def test_removing_gravity_from_a_real_armband_leaves_little(tmp_path):
    clips = store(tmp_path, readers.read(SHARED_DATA / "myo_lis")).clips
    rows = np.arange(len(clips))
    values = {
        sensor.name: torch.tensor(clips.padded(sensor.name, rows)) for sensor in clips.sensors
    }
    batch = Batch.from_tensors(clips.sensors, values, torch.tensor(clips.lengths))
    left = Features(derive={"gravity_free": None}).derived(batch).sensors["acc_gravity_free"]
    print(f"median {left.norm(dim=2).median():.3f} g")
    assert left.norm(dim=2).median() < 0.1
