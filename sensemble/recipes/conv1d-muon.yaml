description: conv1d with stronger augmentation and the Muon optimiser. `auto` starts from it.

extends: conv1d
epochs: 30
features:
  trim: true
  derive.difference.of: [vector, quaternion, landmarks, plain]
  standardize: {map: clip, rest: train}
augment:
  raw:
    time_warp: {sigma: 0.3, knots: 5}
    time_crop: {keep: [0.8, 1.2]}
    tilt: {degrees: 30}
    affine: {degrees: 15, out_of_plane: 15}
    channel_leak: {sigma: 0.3}
  always:
    channel_scale: {factor: [0.6, 1.4]}
    range_shift: {bins: 6, per_channel: true}
    range_zoom: {factor: [0.8, 1.25]}
model: {kernel: 11}
optimizer: {algorithm: muon, lr: 0.025, weight_decay: 0.15, warmup_epochs: 2}
