from sensemble import recipes
from sensemble.trainers.fit import fit
from sensemble.trainers.job import FitCallbacks, Job
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.runtime.hardware import Hardware
from tests.helpers import QUICK

ONE_THREAD = Hardware("cpu", 1)


class Curves(list, FitCallbacks):
    def epoch(self, epoch, metrics):
        self.append(metrics)


class Keeper(Curves):
    def __init__(self, last=None):
        self.last, self.saved, self.steps = last, [], []

    def last_checkpoint(self):
        return self.last

    def checkpoint(self, content):
        self.saved.append(content)

    def step(self, epoch, done, seconds):
        self.steps.append(done)


def recipe_with(changes, base=QUICK):
    return Recipe.from_settings(recipes.resolve(changes, base=recipes.resolve(base)))


def train(data, changes, hardware=ONE_THREAD, base=QUICK):
    """Fit fold 0."""
    job, curves = Job.without([0], recipe_with(changes, base).settings(), data, hardware), Curves()
    return fit(job, data, curves), curves
