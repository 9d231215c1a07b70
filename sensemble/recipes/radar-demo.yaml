description: The small study that `sensemble demo` runs.

recipe: radar-tiny
trials: 8
seed: 1  # with which even the first two trials show pruning
space:
  optimizer.lr: {low: 1e-3, high: 3e-2, log: true}
  augment.enabled: {low: 0, high: 8}
  mixing.cutmix: {low: 0, high: 0.5, step: 0.25}
  loss.triplet.weight: {low: 0, high: 0.2, step: 0.1}
