"""Simulated recordings in the layouts of the wrist and landmark competitions."""

from itertools import product

import numpy as np
import pandas as pd

from sensemble.data.readers.asl import PARTS

GESTURES = ["Cheek - pinch skin", "Neck - scratch", "Text on phone", "Wave hello"]
SUBJECTS = ["SUBJ_000001", "SUBJ_019262", "SUBJ_000003"]
ONLY_IN_TRAINING = ["sequence_type", "orientation", "behavior", "phase", "gesture"]
THM = [f"thm_{number}" for number in range(1, 6)]
TOF = [f"tof_{number}_v{cell}" for number in range(1, 6) for cell in range(64)]


def wrist_table(subjects=SUBJECTS, repeats=1, prefix="SEQ"):
    """Each gesture has its own direction and warmth. Every third clip has the IMU alone."""
    rng, clips = np.random.default_rng(0), []
    cases = product(subjects, range(4), ["Lie on Back", "Seated Straight"], range(repeats))
    for number, (subject, gesture, orientation, _) in enumerate(cases):
        frames, name = int(rng.integers(8, 16)), f"{prefix}_{number:06}"
        moving = np.arange(frames) >= frames // 2
        acc = rng.normal([0, 0, 9.8], 0.2, (frames, 3))
        acc[moving, gesture % 2] += 4 if gesture < 2 else -4
        rot = rng.normal([1, 0.8 * (orientation[0] == "L"), 0, 0], 0.02, (frames, 4))
        extras = np.c_[
            rng.normal(25 + gesture, 0.3, (frames, 5)), rng.integers(-1, 99, (frames, 320))
        ]
        facts = {
            "row_id": [f"{name}_{frame:06}" for frame in range(frames)],
            "sequence_type": "Target" if gesture < 2 else "Non-Target",
            "sequence_id": name,
            "sequence_counter": range(frames),
            "subject": subject,
            "orientation": orientation,
            "behavior": np.where(moving, "Performs gesture", "Moves hand to target location"),
            "phase": np.where(moving, "Gesture", "Transition"),
            "gesture": GESTURES[gesture],
        }
        values = np.c_[acc, rot / np.linalg.norm(rot, axis=1)[:, None], extras].round(4)
        if number % 3 == 2:
            values[:, 7:] = np.nan
        names = [
            *(f"acc_{axis}" for axis in "xyz"),
            *(f"rot_{axis}" for axis in "wxyz"),
            *THM,
            *TOF,
        ]
        clips.append(pd.concat([pd.DataFrame(facts), pd.DataFrame(values, columns=names)], axis=1))
    return pd.concat(clips, ignore_index=True)


def recordings(clips=24, seed=0, prefix="r"):
    """A long table of two gestures, by six subjects, in clips of 20 to 29 frames."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(clips):
        acc = rng.normal([number % 2, 0, 9.8], 0.5, (20 + number % 10, 3)).round(3)
        facts = {
            "sequence_id": f"{prefix}{number:02}",
            "frame": range(len(acc)),
            "subject": f"{prefix}-s{number // 4 % 6}",
            "orientation": ["sit", "lie"][number // 2 % 2],
            "label": ["clap", "wave"][number % 2],
        }
        parts.append(
            pd.DataFrame(facts | dict(zip(["acc_x", "acc_y", "acc_z"], acc.T, strict=True)))
        )
    return pd.concat(parts, ignore_index=True)


def write_recordings(folder, table, place=lambda name, label: f"{label}/{name}.csv"):
    """One file a clip. Gives their index."""
    index = []
    for (name, label, subject), clip in table.groupby(["sequence_id", "label", "subject"]):
        (file := folder / place(name, label)).parent.mkdir(parents=True, exist_ok=True)
        clip.drop(columns=["sequence_id", "label", "subject"]).to_csv(file, index=False)
        index.append({"file": place(name, label), "label": label, "subject": subject})
    return pd.DataFrame(index)


def write_cmi(folder):
    folder.mkdir()
    test = wrist_table(["SUBJ_000009"], prefix="NEW").drop(columns=ONLY_IN_TRAINING)
    for name, table in {"train": wrist_table(), "test": test}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
        subjects = table["subject"].unique()[::-1]
        facts = {"subject": subjects, "handedness": [1, 0, 1][: len(subjects)], "height_cm": 170.5}
        pd.DataFrame(facts).to_csv(folder / f"{name}_demographics.csv", index=False)
    return folder


def write_asl(folder):
    """The left hand is never seen, and frames do not start at 0."""
    rng, index = np.random.default_rng(0), []
    points = [(part, number) for part, count in PARTS.items() for number in range(count)]
    for number, (signer, sign, _) in enumerate(product([2044, 4718, 16069], ["TV", "dog"], "ab")):
        table = pd.DataFrame(
            [
                (frame, f"{frame}-{part}-{at}", part, at)
                for frame in range(20, 23 + number)
                for part, at in points
            ],
            columns=["frame", "row_id", "type", "landmark_index"],
        )
        table[["x", "y", "z"]] = rng.random((len(table), 3))
        table.loc[table["type"] == "left_hand", ["x", "y", "z"]] = np.nan
        path = f"train_landmark_files/{signer}/{1000 + number}.parquet"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        table.to_parquet(folder / path)
        index.append((path, signer, 1000 + number, sign))
    columns = ["path", "participant_id", "sequence_id", "sign"]
    pd.DataFrame(index, columns=columns).to_csv(folder / "train.csv", index=False)
    return folder
