description: Random kernels and a linear classifier. It trains in seconds, and its errors differ from a network's.

epochs: 1  # each further epoch adds an augmented copy of every clip
features:
  trim: true
  resample: 64
  low_pass: true
  derive:
    centre:
    posture:
    gravity_free:
    angular_velocity:
    difference: {of: [vector, quaternion, landmarks, plain]}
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
model: {kind: rocket}
