description: A small version of cmi-55th for two cores, with narrow networks on 16 time steps.

recipe:
  extends: cmi-55th-base
  epochs: 35
  batch_size: 32
  features:
    bridge_gaps: true
    resample: 48
    derive: {fill_gaps.rest: null, centre: , regions: , difference: {of: [vector, landmarks]}}
    omit: grid
    window: false
  augment.raw:
    time_warp: {sigma: 0.3}
    time_crop: {keep: [0.8, 1.0]}
    tilt: {degrees: 15, axes: xyz}
    affine: {degrees: 10, out_of_plane: 10}
  model: {width: 64, depth: 1, patch: 3, dropout: 0.1}
  optimizer: {lr: 1e-2, weight_decay: 1e-4, warmup_epochs: 3}
members:
  lstm:
  lstm-imu: &imu {features.sensors: imu}
  lstm-binary: &binary {target: class_group, mixing.mixup: 0, epochs: 10, optional: true}
  lstm-binary-imu: {<<: [*binary, *imu]}
  bert: &bert {model: {kind: bert, patch: 3}, optimizer.lr: 3e-3}
  bert-imu: {<<: [*bert, *imu]}
  bert-binary: {<<: [*bert, *binary]}
  bert-binary-imu: {<<: [*bert, *binary, *imu]}
blend:
  method: optuna
  tree:
    route:
    - needs: extras
      use:
        mean:
        - &imu_only
          mean:
          - product: [lstm-imu, lstm-binary-imu]
          - product: [bert-imu, bert-binary-imu]
        - mean:
          - product: [lstm, lstm-binary]
          - product: [bert, bert-binary]
    - use: *imu_only
