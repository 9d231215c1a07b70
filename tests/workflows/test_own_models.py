import numpy as np
import pandas as pd
import pytest

from sensemble import SensembleError
from sensemble.data.simulator import RadarSimulator
from tests.helpers import QUICK, SMALL, log, noisy_probabilities


@pytest.fixture
def frame(table, model):
    return pd.DataFrame(
        {"id": table.ids, "fold": table.fold_of, **dict(zip(table.classes, model().T, strict=True))}
    )


@pytest.fixture
def load(ws, tmp_path):
    def write_and_import(frame, name="m", test=None, text=lambda text: text, **options):
        paths = [tmp_path / "my oof [1].csv", tmp_path / "test.csv"]
        for path, content in zip(paths, (frame, test), strict=True):
            if content is not None:
                path.write_bytes(text(content.to_csv(index=False)).encode())
        return ws.import_oof(
            paths[0], name=name, test=None if test is None else paths[1], **options
        )

    return write_and_import


def files_of(run):
    return {path.relative_to(run.path()): path.read_bytes() for path in run.path().rglob("*.*")}


def test_shuffling_rows_and_columns_changes_nothing(table, frame, load):
    test = frame.head(3).drop(columns="fold").assign(id=table.test.ids)
    run = load(frame, test=test)
    shuffled = [
        part.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=1)
        for part in (frame, test)
    ]
    again = load(shuffled[0], "again", test=shuffled[1])

    assert run.predictions().probabilities.tobytes() == frame[[*table.classes]].to_numpy().tobytes()
    assert (files_of(again), again.fold_scores) == (files_of(run), run.fold_scores)
    assert len(files_of(run)) == 7
    assert (run.verified, run.status) == (True, "complete")


@pytest.mark.parametrize(
    "text",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"My model\n\n{text}\n",
        lambda text: f"My model,,,,,\n,,,,,\n{text},,,,,\n",
        lambda text: text.replace("id,fold", " ID , Fold "),
    ],
    ids=["decimal commas", "tabs", "windows", "title", "padded title", "headers"],
)
def test_files_as_spreadsheets_save_them(frame, load, text):
    assert files_of(load(frame, "saved", text=text)) == files_of(load(frame))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "npz"])
def test_what_is_written_out_reads_back_bit_for_bit(ws, table, model, tmp_path, suffix):
    run, oof, test = (
        log(ws, table, "m", model(), test=model()[:3]),
        tmp_path / f"oof.{suffix}",
        tmp_path / f"test.{suffix}",
    )
    ws.export_oof("m", oof)
    ws.export_oof("m", test, split="test")
    again = ws.import_oof(oof, name="again", test=test)
    assert again.verified
    for split in ("oof", "test"):
        assert (
            again.predictions(split).probabilities.tobytes()
            == run.predictions(split).probabilities.tobytes()
        )


def change(row, column, value):
    return lambda frame: frame.astype(object).mask(
        np.outer(frame.index == row, frame.columns == column), value
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (change(7, "id", "7"), r"unknown ids: 7 \(the dataset's are like 000\)"),
        (lambda frame: pd.concat([frame, frame.iloc[[5]]]), "duplicate ids: 005"),
        (lambda frame: frame.drop(index=9), "missing ids of folds that it has in part: 009"),
        (lambda frame: frame.rename(columns={"NA": "p3"}), r"missing classes: NA \(.*p3\)"),
        (lambda frame: frame.drop(columns="A"), "missing classes: A"),
        (lambda frame: frame.rename(columns={"NA": "a"}), "more than one column named a"),
        (lambda frame: frame.drop(columns="id"), "no column 'id'"),
        (change(3, "a", np.nan), "NaN, empty or non-numeric values for the ids 003"),
        (change(4, "a", "high"), "non-numeric values for the ids 004"),
        (change(2, "10", -1.5), "outside 0 to 1 for the ids 002. If these are logits"),
        (lambda frame: frame.assign(a=0.99, A=0.99), "do not sum to 1 for the ids 000, 001"),
        (lambda frame: frame.assign(fold=np.arange(96) % 3), "its folds differ"),
        (
            lambda frame: change(1, "a", None)(change(0, "id", "x")(frame)),
            "(?s)ids 001.*unknown ids: x",
        ),
    ],
)
def test_faults_are_refused_by_name_and_leave_nothing(ws, frame, load, damage, message):
    with pytest.raises(SensembleError, match=message):
        load(damage(frame))
    assert not ws.experiment().runs()


def test_a_bad_test_file_leaves_nothing(ws, frame, load):
    with pytest.raises(SensembleError, match="missing ids of the test set: t10"):
        load(frame, test=frame.head(2).assign(id=["t1", "t2"]))
    assert not ws.experiment().runs()


def test_rounded_probabilities_and_folds_from_1_are_fine(frame, load):
    run = load(frame.round(2).assign(fold=frame["fold"] + 1))
    np.testing.assert_allclose(run.predictions().probabilities.sum(axis=1), 1, atol=1e-5)
    assert run.verified


def test_whole_missing_folds_make_a_partial_member(frame, load):
    run = load(frame[frame["fold"] != 1])
    assert (run.status, list(run.fold_scores), run.verified) == ("partial", [0, 2], True)


def test_without_a_fold_column_a_member_stays_unverified(ws, frame, load, tmp_path):
    assert not load(frame.drop(columns="fold")).verified
    assert "folds that nothing confirms (m)" in ws.try_blend().scores.uncorrected
    ws.export_oof("m", tmp_path / "out.csv")
    assert not ws.import_oof(tmp_path / "out.csv", name="again").verified


def test_another_view_joins_its_run_and_the_same_view_replaces_it(ws, table, model, frame, load):
    weak = frame.assign(**dict(zip(table.classes, model(0).T, strict=True)))
    run, imu = load(frame), load(weak, view="imu")
    assert (imu.run_id, imu.cv < run.cv) == (run.run_id, True)
    assert [[its.cv for its in ws.leaderboard(view=view)] for view in ("all", "imu")] == [
        [run.cv],
        [imu.cv],
    ]
    assert ws.try_blend(view="imu").members == {"m (view imu)": 1}

    corrected = load(weak)
    assert (corrected.version, ws.find("m", view="imu").run_id) == (2, run.run_id)
    assert ws.try_blend().scores.oof == corrected.oof
    with pytest.raises(SensembleError, match="has no view tof"):
        ws.find("m", view="tof")


def test_later_files_use_the_training_tables_column_names(ws, tmp_path):
    (tmp_path / "labels.csv").write_text(
        "key,move,y\n" + "".join(f"#{n},{n % 2}.0,7\n" for n in range(10))
    )
    test = {"key": ["q", "p"], "move": [0, 1], "y": [0, 0]}
    data = ws.add_data("d", tmp_path / "labels.csv", test=test, id="key", label="move")
    assert (data.ids[0], data.classes) == ("#0", ("0", "1"))
    log(ws, data, "m", np.eye(2)[data.labels], test=np.eye(2))
    result = ws.predict("m", test)
    assert (result.predictions.ids.tolist(), result.score) == (["q", "p"], 1)


def test_log_fold_joins_by_name(ws, table, model):
    probabilities = model()
    with ws.run(table, name="m", params={"max_depth": None, "weights[0]": {"a": 1}}) as run:
        for fold in table.folds:
            named = pd.DataFrame(probabilities[fold.valid], columns=table.classes)
            run.log_fold(fold, named.iloc[::-1, ::-1], ids=table.ids[fold.valid][::-1])
    assert (ws.find("m").predictions().probabilities == probabilities).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": None}, "need classes="),
        ({"classes": range(4)}, "unknown classes: 0, 1, 2, 3"),
        ({"probabilities": np.full((5, 4), 0.25)}, r"shape is \(5, 4\), not 32 rows × 4 classes"),
        ({"probabilities": np.full((32, 2), 0.5), "classes": ["a", 10]}, "missing classes: A, NA"),
        ({"probabilities": np.full((32, 4), -1.4)}, "logits"),
        ({"test": np.full((2, 4), 0.25)}, "not 3 rows"),
        ({"fold": 5}, "no 5"),
        ({"embeddings": np.zeros((3, 2))}, "32 rows"),
    ],
)
def test_log_fold_refuses_and_the_run_is_failed(ws, table, arguments, message):
    good = {"fold": 0, "probabilities": np.full((32, 4), 0.25), "classes": table.classes}
    with pytest.raises(SensembleError, match=message), ws.run(table, name="m") as run:
        run.log_fold(**{**good, **arguments})
    assert (ws.find("m").status, ws.leaderboard()) == ("failed", [])


def test_test_probabilities_come_with_every_fold_or_none(ws, table):
    even = np.full((32, 4), 0.25)
    with ws.run(table, name="m") as run:
        run.log_fold(0, even, classes=table.classes, test=even[:3])
        with pytest.raises(SensembleError, match="with every fold"):
            run.log_fold(1, even, classes=table.classes)


def test_a_class_that_a_training_split_lacks_keeps_its_column(ws):
    data = ws.add_data("rare", {"label": ["x", "y"] * 5 + ["rare"]})
    fold = data.folds[data.fold_of[-1]]
    with ws.run(data, name="m") as run:
        run.log_fold(fold, np.full((len(fold.valid), 2), 0.5), classes=["x", "y"])
    assert ws.find("m").predictions().probabilities[0].tolist() == [0, 0.5, 0.5]


def test_without_a_test_set_the_members_test_ids_must_agree(ws):
    data, even = ws.add_data("plain", {"label": [0, 1] * 5}), np.full((2, 2), 0.5)
    for name, ids in {"a": [2, 10], "b": [10, 2], "c": [2, 3]}.items():
        with ws.run(data, name=name) as run:
            for fold in data.folds:
                run.log_fold(fold, even, classes=[0, 1], test=even, test_ids=ids)
    ws.blend(members=["a", "b"])
    assert ws.predict("blend").predictions.ids.tolist() == ["2", "10"]
    with pytest.raises(SensembleError, match="'a' lacks 3"):
        ws.blend(members=["a", "c"])


def test_a_blend_names_at_once_the_members_that_cannot_predict(ws, data):
    guesses = noisy_probabilities(data.labels, 4, 1, np.random.default_rng(0))
    ws.train(QUICK, name="net")
    log(ws, data, "tested", guesses, test=guesses[:12])
    log(ws, data, "bare", guesses)

    blend = ws.blend(method="uniform", name="all").blend
    assert (set(blend.cannot_predict_new_data), blend.without_test_predictions) == (
        {"tested", "bare"},
        ("bare",),
    )
    with pytest.raises(SensembleError, match="these members have none: bare"):
        ws.predict("all")
    with pytest.raises(SensembleError, match=r"cannot predict .*: bare, tested"):
        ws.predict("all", RadarSimulator(clips=3, test_clips=0, bins=16).source())

    ws.blend(members=["net", "tested"], name="two")
    stored, from_file = (ws.predict("two", source).predictions for source in (None, SMALL.source()))
    np.testing.assert_allclose(from_file.probabilities, stored.probabilities, atol=1e-6)
