description: Searches the augmentation, mixing and loss weights of radar-cnn.

recipe: radar-cnn
trials: 30
space:
  augment.enabled: {low: 0, high: 13}
  augment.chain: {low: 1, high: 4}
  mixing.mixup: {low: 0, high: 0.5, step: 0.1}
  mixing.cutmix: {low: 0, high: 0.5, step: 0.1}
  mixing.cutmix_alpha: {low: 1, high: 2, step: 0.5}
  loss.cross_entropy.label_smoothing: {low: 0, high: 0.2, step: 0.05}
  loss.triplet.weight: {low: 0, high: 0.3, step: 0.1}
  loss.supcon.weight: {low: 0, high: 0.1, step: 0.05}
