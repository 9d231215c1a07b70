# The recipes that `sensemble auto` trains, in this order. Several different models with short
# training cross-validate better than one with long training, so each member's training is capped.
# The cap is `epochs`, or on a small dataset as many epochs as it takes to reach `steps` steps.
members:
  rocket:
    recipe: {extends: rocket}
    epochs: 1
    steps: 0
    own_frames: 256
  conv:
    recipe: {extends: conv1d-muon}
    bins: 32
  rocket-long:  # keeps the detail in long clips that the others lose by resampling
    recipe: {extends: rocket, model.dilations: 8}
    epochs: 1
    steps: 0
    own_frames: 4096
    longer_than: 512
  timed:
    recipe: {extends: conv1d-muon, model: {timed: true, patch: 4, width: 96, kernel: 7}}
  fine:
    recipe: {extends: conv1d-muon, augment.raw.time_warp: {sigma: 0.4, knots: 6}}
    own_frames: 512
  gentle:  # light augmentation, for classes that differ in signal level, axis or timing
    recipe:
      extends: conv1d-muon
      augment:
        raw:
          time_warp: {sigma: 0.15}
          time_crop: {keep: [0.9, 1.0]}
          tilt: {degrees: 10}
          affine: {degrees: 8, out_of_plane: 8}
          channel_leak: false
        always:
          channel_scale: {factor: [0.9, 1.1]}
          channel_offset: {sigma: 0.05}
      model: {timed: true}
    bins: 32
  sturdy:
    recipe:
      extends: conv1d-muon
      augment.always: {time_mask: {share: [0, 0.2]}, sensor_drop: {p: 0.1}}
      mixing: {mixup: 0.3}
      model: {drop_path: 0.15, dropout: 0.2}
      optimizer: {weight_decay: 0.3}
  shallow:
    recipe: {extends: conv1d-muon, model: {depth: 2, width: 96, kernel: 17, timed: true}}
    bins: 32
  deep:
    recipe: {extends: conv1d-muon, model: {depth: 6, kernel: 5, patch: 4}}
  picture:
    recipe: {extends: radar-cnn, model.pretrained: false}  # `auto` downloads nothing
    needs: map
    epochs: 8

# If time is left, a study searches these keys, starting from the best network that has them.
space:
  seed: {low: 0, high: 9999}
  optimizer.lr: {low: 0.01, high: 0.05, log: true}
  optimizer.weight_decay: {low: 0.05, high: 0.4, log: true}
  augment.raw.time_warp.sigma: {low: 0.1, high: 0.5, step: 0.05}
  augment.raw.time_crop.keep: [[0.9, 1.0], [0.8, 1.2], [0.7, 1.3]]
  augment.always.channel_scale.factor: [[0.9, 1.1], [0.75, 1.25], [0.6, 1.4]]
  augment.always.channel_offset.sigma: {low: 0, high: 0.5, step: 0.05}
  mixing.mixup: [0, 0.3]
  model.timed: [true, false]
