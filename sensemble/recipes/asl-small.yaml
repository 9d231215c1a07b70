description: A small version of asl-base, with one narrow stage, for two cores and any skeleton.

extends: asl-base
epochs: 16
batch_size: 32
features:
  bridge_gaps: true
  resample: 32
  derive:
    centre: {points: null, reference: null, axes: xyz}
    posture:
  standardize: train
  window: false
augment.raw:
  stretch: false  # resampling would undo it
  mirror: false  # it would turn a swipe left into a swipe right
  affine: {degrees: 15, out_of_plane: 10}
  time_mask: {share: [0.1, 0.2], chance: 0.3}
  cutout: {chance: 0.3}
  time_warp: {sigma: 0.3}
  time_crop: {keep: [0.8, 1.0]}
model: {width: 48, stages: 1, kernel: 11, drop_path: 0.1, dropout: 0.4, dropout_after: 3}
optimizer: {lr: 3e-2}
awp: {after: 12}
