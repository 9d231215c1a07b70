description: Searches the extra transforms, the mixing and the loss weights of conv1d.

recipe:
  extends: conv1d
  augment.transforms: {time_mask: {frames: 12}, noise: , channel_drop: , erase: , time_shift: {frames: 6}}
trials: 20
space:
  augment.enabled: {low: 0, high: 5}
  mixing.mixup: {low: 0, high: 0.5, step: 0.25}
  mixing.cutmix: {low: 0, high: 0.5, step: 0.25}
  loss.cross_entropy.label_smoothing: {low: 0, high: 0.2, step: 0.05}
  loss.triplet.weight: {low: 0, high: 0.3, step: 0.1}
  optimizer.lr: {low: 2e-3, high: 2e-2, log: true}
