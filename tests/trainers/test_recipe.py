import pytest

from sensemble import SensembleError, recipes
from sensemble.core.settings import from_yaml, to_yaml
from sensemble.search.study import Study
from sensemble.trainers.optim.early_stopping import EarlyStopping
from sensemble.trainers.optim.optimizers import Optimizer
from sensemble.trainers.recipe import Recipe
from sensemble.workflows.ablate import Ablation
from sensemble.workflows.plans import Plan


def load(recipe):
    return Recipe.from_settings(recipes.resolve(recipe))


@pytest.mark.parametrize("document", recipes.shipped(), ids=lambda document: document.name)
def test_every_shipped_file_is_valid_and_described(document):
    assert document.description
    if document.kind == "study":
        assert Study.load(document, {}, {}).distributions
    elif document.kind == "ablation":
        assert Ablation.load(document.name, None, {}, {}).against
    elif document.kind == "plan":
        members = Plan.load(document, {}).members
        assert len({member.recipe.model_dump_json() for member in members}) == len(members)
    else:
        stored = to_yaml(load(document.name).settings())
        assert to_yaml(load(from_yaml(stored, "")).settings()) == stored


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epoch": 3}, "Unknown key 'epoch'. Did you mean 'epochs'"),
        ({"lr": 1}, "Did you mean 'optimizer.lr'"),
        ({"loss.triplet.margn": 1}, "loss.triplet: Unknown key 'margn'. Did you mean 'margin'"),
        ({"augment.transforms.time_wrap": {}}, "Did you mean 'time_warp'"),
        ({"model.backbone": "resnet81"}, "Unknown timm backbone"),
        ({"model.backbone": "resnet18.a9_in1k"}, "Unknown timm weights"),
        ({"model.kind": "tim"}, "Did you mean 'timm'"),
        ({"epochs": 0, "seed": "x"}, r"epochs: Input should be greater than 0, not 0.\n  seed"),
        ({"augment.transforms.speed_up.factor": [2, 1]}, "lower bound first"),
        ({"mixing": {"mixup": 0.8, "cutmix": 0.8}}, "at most 1"),
        ({"mixing": 3}, "takes keys and values"),
        ({"loss.cross_entropy": False, "loss.triplet": {}}, "No term trains the classifier"),
        ({"refit": True, "early_stopping": True}, "no validation fold"),
        ({"model": {"kind": "bert", "width": 10}}, "cannot be shared among 4 heads"),
        ({"features.derive.gravty_free": {}}, "Did you mean 'gravity_free'"),
        ({"plugins": ["absent.py"]}, "no plug-in file"),
        ({"extends": "radar-augment"}, "is a study"),
        ({"extends": "radar-cn"}, "Did you mean 'radar-cnn'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(SensembleError, match=message):
        load({"extends": "radar-cnn", **changes})


def test_files_extend_each_other_relative_to_themselves(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: radar-cnn\nepochs: 77\nloss: {triplet: }")
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\naugment.transforms.noise: false")
    recipe = load(tmp_path / "mine.yaml")
    assert (recipe.epochs, list(recipe.loss)) == (77, ["cross_entropy", "triplet"])
    assert len(recipe.augment.transforms) == 12


def test_a_circle_of_extends_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: b.yaml")
    (tmp_path / "b.yaml").write_text("extends: a.yaml")
    with pytest.raises(SensembleError, match="extends itself"):
        load(tmp_path / "a.yaml")


def test_the_published_plan_has_17_configurations_and_83_models():
    members = Plan.load(recipes.find("signeval-1st"), {}).members
    assert (len(members), sum(len(member.folds or range(5)) for member in members)) == (17, 83)


def test_warm_up_then_cosine():
    rates = [Optimizer(lr=1, warmup_epochs=1).rate(step, 4, 3) for step in range(12)]
    assert rates[:5] == [0.25, 0.5, 0.75, 1, 1]
    assert rates[8] == pytest.approx(0.5)
    assert rates[4:] == sorted(rates[4:], reverse=True)


def test_a_long_warm_up_still_ends_in_a_short_run():
    assert Optimizer(lr=1, warmup_epochs=5).rate(2, 9, 1) == 1


def test_stopping_follows_the_average_not_one_lucky_epoch():
    stopping, rising = EarlyStopping(window=3, patience=2), [0.1, 0.9, 0.1, 0.5, 0.6, 0.7, 0.8]
    assert not any(stopping.should_stop(rising[:end]) for end in range(1, 8))
    assert not stopping.should_stop([*rising, 0.1])
    assert stopping.should_stop([*rising, 0.1, 0.1])
