description: A small version of signeval-1st for two cores, with three small networks and few epochs.

recipe:
  extends: signeval-cnn
  epochs: 4
  batch_size: 32
  features: {resize: [64, 64]}
  model: {backbone: resnet18.a1_in1k, drop_stages: 2}
  optimizer: {lr: 5e-3, warmup_epochs: 0.5}
  early_stopping: false  # there are too few epochs for its moving average
members:
  resnet:
  resnet-13: {augment.enabled: 13, mixing.cutmix_alpha: 2, seed: 1}
  b0-supcon: {model.backbone: efficientnet_b0.ra_in1k, loss.triplet: false, loss.supcon.weight: 0.1}
blend: {method: cv}
