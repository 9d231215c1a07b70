"""Windows that share frames, and folds that are blocks of time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensemble.core.settings import Settings
from sensemble.data.folds.fold import GAP
from sensemble.data.quality import overlaps
from sensemble.data.quality.overlaps import FrameHashes
from sensemble.trainers.job import Job


def cut(recordings, frames, size, stride, seed=0, channels=3):
    """Shuffled windows of noise, as clips × channels × time, with each one's place."""
    rng = np.random.default_rng(seed)
    signals = rng.normal(size=(recordings, channels, frames)).round(3)
    starts = range(0, frames - size + 1, stride)
    places = rng.permutation([(number, at) for number in range(recordings) for at in starts])
    return np.stack([signals[number, :, at : at + size] for number, at in places]), places


def hashed(clips):
    hashes = FrameHashes()
    for clip in clips:
        hashes.add({"X": clip.T})
    return hashes


def shares_frames(data):
    """Whether some fold's model trains on a frame that it is scored on, by the obvious way."""
    clips = (next(iter(data.clips[row].values())) for row in range(len(data)))
    frames = [{frame.tobytes() for frame in clip} for clip in clips]
    return any(
        set().union(*(frames[row] for row in fold.train)).intersection(frames[row])
        for fold in data.folds
        for row in fold.valid
    )


@given(st.integers(0, 999), st.integers(12, 40), st.integers(1, 8), st.sampled_from([200, 2**18]))
def test_each_window_is_linked_to_an_earlier_one_of_its_recording(
    seed, size, stride, values_at_once
):
    X, places = cut(3, 80, size + stride, stride, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlaps, "_VALUES_AT_ONCE", values_at_once)
        links = hashed(X).overlaps()
    assert sorted(later for _, later, _ in links) == np.flatnonzero(places[:, 1]).tolist()
    for earlier, later, offset in links:
        assert (places[later] - places[earlier]).tolist() == [0, offset]


@pytest.mark.parametrize("axis", [2, (1, 2)])
@pytest.mark.parametrize("scaling", ["centred", "z-scored", "0 to 1"])
def test_windows_that_were_rescaled_one_by_one_stay_with_their_recording(ws, scaling, axis):
    X, places = cut(10, 120, 40, 10)
    over = {"axis": axis, "keepdims": True}
    X = X - (X.min(**over) if scaling == "0 to 1" else X.mean(**over))
    X = X / {"centred": 1, "z-scored": X.std(**over), "0 to 1": X.max(**over)}[scaling]
    data = ws.add_data("d", (X, places[:, 0] % 2))
    assert len(set(zip(places[:, 0], data.fold_of, strict=True))) == 10
    assert [len(fold.valid) for fold in data.folds] == [18] * 5


def test_pauses_gaps_and_repeated_frames_hide_no_overlap():
    signal = np.random.default_rng(0).normal(size=(2, 60)).repeat(2, axis=1)
    signal[:, 30:50], signal[0, 60:64] = 0, np.nan
    links = hashed([signal[:, at : at + 70] for at in (0, 32, 40)]).overlaps()
    assert {frozenset(link[:2]) for link in links} == {frozenset({0, 1}), frozenset({1, 2})}


@pytest.mark.parametrize("kind", ["flicker", "levels", "ramps", "waves", "same start"])
def test_what_agrees_by_chance_ties_nothing(kind):
    rng, time, shape = np.random.default_rng(0), np.arange(40), (1500, 3, 40)
    phases = rng.integers(50, size=(1500, 1, 1))
    clips = {
        "flicker": lambda: 1.0 * (rng.random(shape) < 0.05),
        "levels": lambda: rng.integers(-1, 2, shape).cumsum(axis=2)[:, :1],
        "ramps": lambda: time + phases,
        "waves": lambda: (np.sin(time / 4 + phases) + rng.normal(0, 0.03, shape)).round(1),
        "same start": lambda: np.where(time < 10, rng.normal(size=(3, 40)), rng.normal(size=shape)),
    }[kind]()
    assert hashed(clips).overlaps() == []


def test_overlapping_windows_stay_in_one_fold(ws):
    X, places = cut(10, 100, 20, 5)
    labels = np.random.default_rng(0).integers(2, size=len(X))
    data = ws.add_data("d", (X, labels))
    assert len(set(zip(places[:, 0], data.fold_of, strict=True))) == 10
    assert [len(fold.valid) for fold in data.folds] == [34] * 5
    assert len(set(zip(places[:, 0], units := data.units_of(np.arange(170)), strict=True))) == 10
    assert len(set(units)) == 10
    assert data.notes[0].startswith("170 clips overlap others")

    given = ws.add_data("given", {"X": X, "y": labels, "k": np.arange(170) % 2}, fold_column="k")
    assert given.population == "clips that share frames with the training clips"


def test_test_clips_that_overlap_training_clips_are_named(ws):
    signal = np.random.default_rng(0).normal(size=(3, 500))
    X = np.stack([signal[:, at : at + 20] for at in range(10, 410, 40)])
    test = {"X": [signal[:, at : at + 20] for at in (0, 60, 450)], "id": ["early", "late", "new"]}
    (note,) = ws.add_data("d", (X, [0, 1] * 5), test=test).notes
    assert note.startswith("Test clips that overlap training clips: early, late.")


@pytest.mark.parametrize("labels", ["by recording", "coin flips"])
def test_windows_of_too_few_recordings_fall_into_blocks_of_time(ws, labels):
    X, places = cut(2 if labels == "by recording" else 1, 500, 20, 5)
    y = (
        places[:, 0]
        if labels == "by recording"
        else np.random.default_rng(0).integers(2, size=len(X))
    )
    data = ws.add_data("d", (X, y))
    assert not shares_frames(data)
    assert [set(y[fold.valid]) for fold in data.folds] == [{0, 1}] * 5
    assert (data.fold_of == GAP).sum() == 4 * 3 * len(set(places[:, 0]))
    assert data.population == "new stretches of the same recordings"

    job = Job.without([1], Settings(), data, None)
    assert job.train_ids == tuple(sorted(data.ids[data.folds[1].train]))
    assert len(Job.without([], Settings(), data, None).train_ids) == len(X)


def continuous(labels, frames):
    values = np.random.default_rng(0).normal(size=(len(labels) * frames, 3))
    return pd.DataFrame(values, columns=["acc_x", "acc_y", "acc_z"]).assign(
        recording=np.repeat(range(len(labels)), frames), label=np.repeat(labels, frames)
    )


@pytest.mark.parametrize(("frames", "stride"), [(40, 8), (90, 1), (90, 7), (90, 3)])
def test_one_recording_a_class_is_cut_into_blocks_that_share_no_frame(ws, frames, stride):
    data = ws.add_data("d", continuous(["lift", "twist"], frames), window=8, stride=stride)
    assert not shares_frames(data)
    assert [set(data.y[fold.valid]) for fold in data.folds] == [{"lift", "twist"}] * 5
    assert (GAP in data.fold_of) == (stride < 8)


def test_only_the_recording_of_a_lonely_class_is_cut(ws):
    data = ws.add_data("d", continuous(["a", "b"] * 5 + ["c"], 60), window=8, stride=4)
    folds = pd.Series(data.fold_of).groupby(data.columns["from_recording"]).agg(set)
    assert folds.pop("10") == {GAP, 0, 1, 2, 3, 4}
    assert set(folds.map(len)) == {1}


def test_clips_of_one_session_a_class_are_cut_in_the_order_of_their_ids(ws):
    ids = np.random.default_rng(0).permutation(20)
    data = ws.add_data("d", {"id": ids, "label": ids // 10, "session": ids // 10})
    assert data.fold_of.tolist() == (ids % 10 // 2).tolist()


def test_the_order_of_the_rows_has_no_say(ws):
    X, places = cut(2, 200, 20, 5)
    clips = {"X": X, "y": places[:, 0], "id": np.arange(len(X))}
    backwards = {name: values[::-1] for name, values in clips.items()}
    assert ws.add_data("a", clips).identity == ws.add_data("b", backwards).identity
