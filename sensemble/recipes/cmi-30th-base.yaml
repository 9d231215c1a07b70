description: The vision transformer of cmi-30th, on a 352 × 192 image. It needs a GPU.

epochs: 22
batch_size: 32  # assumed
views: {imu: imu}
features:
  upside_down: {column: subject, values: [SUBJ_019262, SUBJ_045235], optional: true}
  derive:  # assumed: these are chosen to give the IMU 24 rows of the image
    kalman: false  # the original makes this optional too
    no_echo:
    gravity_free:
    magnitude:
    angular_velocity:
    angular_distance:
    jerk:
    high_pass: {of: acceleration}
  standardize: {imu: none, rest: train}
  window: {frames: 192, keep: last, short: repeat}
augment:
  raw:
    frame_drop: {keep: [0.8, 1.0]}
  always:
    erase: {chance: 0.3}  # assumed
mixing: {mixup: 0.4, cutmix: 0.4}  # assumed shares
model: {kind: sensor-image, backbone: vit_small_patch8_224.dino, gap: 0, align: 8}
heads:
  orientation: {weight: 0.5, optional: true}  # assumed weight
soft_labels: 0.3
optimizer: {lr: 2e-4, weight_decay: 0.05}  # assumed
