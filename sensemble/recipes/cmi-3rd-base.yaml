description: The sensor-branches model of cmi-3rd, on all sensors. It needs a GPU.

# The authors published the components, the optimiser, the epochs and the angles of `heading` and
# `tilt`. The other sizes, probabilities and weights are assumed.
epochs: 128
batch_size: 32
views: {imu: imu}
features:
  upside_down: {column: subject, values: [SUBJ_019262, SUBJ_045235], optional: true}
  handedness: {column: handedness, values: 1, swap: [[3, 5]], optional: true}
  derive:
    no_echo:
    gravity_free:
    angular_velocity:
    magnitude:
    jerk:
    snap:
    angular_distance:
    rotation_angle:
    euler:
    relative_quaternion:
    high_pass: {of: acceleration}
    spectrogram:
    statistics:
    regions:
    present:
  standardize: {quaternion: none, rest: train}
  window: {frames: 128, keep: last, short: pad}
augment:
  raw:
    stretch: {factor: [0.8, 1.2], chance: 0.5}
    time_shift: {frames: 8, chance: 0.5}
    heading: {degrees: 60}
    tilt: {degrees: 7, axes: y}
    quaternion_sign:
    noise: {of: vector, snr_db: [20, 40], chance: 0.5}
    sensor_drop: {of: extras, p: 0.2}
    channel_drop: {of: [grid, plain], p: 0.1}
    grid_blocks: {chance: 0.5}
mixing: {mixup: 0.4, cutmix: 0.3}
model:
  kind: sensor-branches
  branch_width: 128
  blocks: 3
  kernels: [3, 5, 7]
  stride: 1
  width: 256
  depth: 2
  drop_path: 0.1
  dropout: 0.3
heads:
  orientation: {weight: 0.5, optional: true}
  behavior: {weight: 0.5, optional: true}
  phase: {weight: 0.5, pool: true, optional: true}
loss:
  cross_entropy: {label_smoothing: 0.1}
  hierarchical: {merged: 0.5, groups: 0.5, optional: true}
optimizer: {algorithm: adamw, lr: 2e-3, weight_decay: 0.2}
ema: 0.9995
