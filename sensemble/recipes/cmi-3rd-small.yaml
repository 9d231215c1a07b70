description: A small version of cmi-3rd for two cores, with narrow branches and one ResNet-18 stage.

recipe:
  extends: cmi-3rd-base
  epochs: 30
  features:
    resample: 48
    derive: {snap: false, spectrogram: false, high_pass: false, centre: , difference: {of: landmarks}}
    window: false
  augment.raw:
    stretch: false  # resampling would undo it
    time_shift: false
    noise: false
    tilt: {degrees: 15, axes: xyz}
    time_warp: {sigma: 0.3}
    time_crop: {keep: [0.8, 1.0]}
    affine: {degrees: 10, out_of_plane: 10}
  mixing: {mixup: 0.2, cutmix: 0.2}
  model: {branch_width: 32, blocks: 1, kernels: [7], stride: 2, width: 48, depth: 1, dropout: 0.1}
  optimizer: {lr: 1e-2}
members:
  gru-imu: {features.sensors: imu, refit: true}
  transformer: &transformer {model: {mixer: transformer, block: mbconv}, optimizer.lr: 5e-3, refit: true}
  resnet:
    epochs: 12
    features: {resample: 32, omit: grid, derive.difference: false}
    model: {kind: sensor-image, drop_stages: 3, keep_rows: true}
    optimizer.lr: 3e-3
  transformer-imu: {<<: *transformer, features.sensors: imu}
blend:
  tree:
    route:
    - needs: extras
      use:
        mean: [transformer, resnet, gru-imu, transformer-imu]
    - use:
        mean: [gru-imu, transformer-imu]
