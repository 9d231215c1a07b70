# The recipes that `sensemble auto` trains. The first member of each family comes first, in this
# order, and then the others, from the family that scores best.
#
# Several different models with short training cross-validate better than one with long training,
# so each member's training is capped. The cap is `epochs`, or on a small dataset as many epochs as
# it takes to reach `steps` steps.
members:
  rocket:
    recipe: {extends: rocket}
    epochs: 1
    steps: 0
    own_frames: 256
  multirocket:
    recipe: {extends: multirocket}
    <<: &quick {epochs: 1, steps: 0, share: 0.22, effort: model.dilations}
    longer_than: 128  # up to there, `rocket` sees as much
  shapelets:
    recipe: {extends: shapelets}
    <<: *quick
    most_channels: 16
  quant:
    recipe: {extends: quant}
    <<: *quick
    effort: epochs
    most_channels: 16
  conv:
    recipe: {extends: conv1d-muon}
    bins: 32
  gentle:  # light augmentation, for classes that differ in signal level, axis or timing
    recipe: &gentle
      extends: conv1d-muon
      features.derive.duration: {}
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
  timed:
    recipe: {extends: conv1d-muon, model: {timed: true, patch: 4, width: 96, kernel: 7}}
    family: conv
  fine:
    recipe: {extends: conv1d-muon, augment.raw.time_warp: {sigma: 0.4, knots: 6}}
    family: conv
    own_frames: 512
  sturdy:
    recipe:
      extends: conv1d-muon
      augment.always: {time_mask: {share: [0, 0.2]}, sensor_drop: {p: 0.1}}
      mixing: {mixup: 0.3}
      model: {drop_path: 0.15, dropout: 0.2}
      optimizer: {weight_decay: 0.3}
    family: conv
  shallow:
    recipe: {extends: conv1d-muon, model: {depth: 2, width: 96, kernel: 17, timed: true}}
    family: conv
    bins: 32
  deep:
    recipe: {extends: conv1d-muon, model: {depth: 6, kernel: 5, patch: 4}}
    family: conv
  picture:
    recipe: {extends: radar-cnn, model.pretrained: false}  # `auto` downloads nothing
    family: conv
    needs: map
    epochs: 8
  gentle-fine:  # keeps the signal's rate
    recipe: {<<: *gentle, features.resample: 128, model: {patch: 1}}
    family: gentle
    own_frames: 2048
    longer_than: 128
  shapelets-more:
    recipe: {extends: shapelets, model: {shapelets: 256, dilations: 24}}
    <<: &larger {epochs: 1, steps: 0, share: 0.5, effort: model.dilations}
    family: shapelets
    most_channels: 16
  multirocket-more:
    recipe: {extends: multirocket, model: {groups: 48, places: 1024}}
    <<: *larger
    family: multirocket
    longer_than: 128
  shapelet-trees:
    recipe: {extends: shapelets, model.classifier: trees}
    <<: *larger
    family: shapelets
    most_channels: 16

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
