description: A small convolutional network, and the first recipe to try on any sequence.

epochs: 60
batch_size: 32
features:
  resample: 64
  low_pass: true
  derive:  # each feature is skipped if the data has no sensor of the kind that it reads
    centre:
    posture:
    gravity_free:
    angular_velocity:
    difference:
  standardize: train
augment:
  raw:
    time_warp: {sigma: 0.2}
    time_crop: {keep: [0.8, 1.0]}
    tilt: {degrees: 15, axes: xyz}
    heading:
    affine: {degrees: 10, out_of_plane: 10}
  always:
    channel_scale:
    channel_offset: {sigma: 0.25}
model: {kind: conv1d, patch: 2}
loss:
  cross_entropy: {label_smoothing: 0.1}
optimizer: {lr: 5e-3, weight_decay: 0.05, warmup_epochs: 3}
