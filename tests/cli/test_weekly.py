"""From suspect labels, through a child dataset, to a comparison on a labelled file."""

import numpy as np
import pandas as pd

from tests.helpers import log

IDS = ["007", "=cmd", *(f"c{number}" for number in range(10))]
TRUE = np.arange(12) % 2


def test_suspect_labels_are_listed_corrected_and_compared(cli, ws):
    given = np.where(np.arange(12) < 2, 1 - TRUE, TRUE)
    table = {"id": IDS, "label": np.take(["-a", "b"], given), "subject": np.arange(12) // 3}
    v1 = ws.add_data("v1", table, test={"id": ["x", "y"]}, folds=2)
    sure = np.array([0.7, 0.9, *np.linspace(0.6, 0.9, 10)])[:, None]
    believed = np.where(np.eye(2)[TRUE], sure, 1 - sure)
    log(ws, v1, "a", believed, test=np.eye(2))
    log(ws, v1, "b", np.full((12, 2), 0.5), test=np.eye(2))

    found = cli("analyze labels -o suspects.csv --json")
    assert (found["models"], found["disputed"]) == (["a", "b"], 2)
    assert list(found["clips"][0].values()) == ["=cmd", "-a", "b", 0.3, 0.7, "0"]
    frame = ws.analysis().labels("a").to_frame()
    assert frame.index.tolist() == ["=cmd", "007", *IDS[2:]]
    ws.blend(members=["a"], name="final")
    assert "Out of fold, final would give 2 of 12" in cli("analyze labels -o suspects.csv").out
    assert "changes no label" in cli("data add v2 --parent v1 --labels suspects.csv", 1).err

    sheet = pd.read_csv("suspects.csv", dtype=str)
    assert sheet.iloc[0, :2].tolist() == ["'=cmd", "'-a"]
    sheet["label"], sheet.loc[1, "id"] = sheet["suggested"], "7"
    sheet.to_csv("fixed.csv", sep=";", index=False, encoding="utf-8-sig")
    said = cli("data add v2 --parent v1 --labels fixed.csv").out
    assert "v1, with 0 clips added and 2 labels changed" in said
    accepted = cli("data add v3 --parent v1 --labels suspects.csv --label suggested --json")
    v2 = ws.data("v2")
    assert (v2.labels.tolist(), v2.fingerprint) == (TRUE.tolist(), accepted["fingerprint"])

    log(ws, v2, "c", believed, test=1 - np.eye(2))
    pd.DataFrame({"id": ["x", "y", "c1"], "label": ["-a", "b", "b"]}).to_csv("t.csv", index=False)
    assert cli("compare v1/champion c --on t.csv --json")["scores"] == [1, 0]
    assert "Left out 1 clip that 'v1/a' or 'v2/c' was" in cli("compare a c --on t.csv").out
