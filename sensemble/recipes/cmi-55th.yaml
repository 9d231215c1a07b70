description: >-
  55th place in CMI Detect Behavior with Sensor Data (2025): LSTMs and BERT-style encoders, each
  multiplied by a binary model of the same kind. It needs a GPU.

recipe: cmi-55th-base
members:
  lstm:
  lstm-imu: &imu {features.sensors: imu}
  lstm-binary: &binary {target: class_group, mixing.mixup: 0, optional: true}
  lstm-binary-imu: {<<: [*binary, *imu]}
  bert: &bert
    batch_size: 128
    model: {kind: bert, width: 256, depth: 4, heads: 8, expand: 4, inner_dropout: 0.1}  # assumed
  bert-imu: {<<: [*bert, *imu]}
  bert-binary: {<<: [*bert, *binary]}
  bert-binary-imu: {<<: [*bert, *binary, *imu]}
blend:
  # The authors' tuned weights were 0.65 and 0.35 within the IMU-only mean, 0.6 and 0.4 within the
  # all-sensor mean, and 0.33 and 0.67 between those two means.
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
