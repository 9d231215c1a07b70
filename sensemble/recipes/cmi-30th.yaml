description: >-
  30th place in CMI Detect Behavior with Sensor Data (2025): vision transformers on features × time,
  with soft labels. It needs a GPU.

recipe: cmi-30th-base
members:
  vit:
  vit-imu: {features.sensors: imu}
  # The original starts from DINO weights, which timm offers for the ViT but not for XCiT.
  xcit: {model.backbone: xcit_small_12_p8_224.fb_in1k}
  xcit-imu: {model.backbone: xcit_small_12_p8_224.fb_in1k, features.sensors: imu}
  gru-imu: &sequence  # 17 features; the sizes and the learning rate are assumed
    epochs: 120
    features: {sensors: imu, derive: {jerk: false, high_pass: false, rotation_angle: }}
    model: {kind: sensor-branches, branch_width: 128, width: 128, dropout: 0.3}
    optimizer.lr: 1e-3
  transformer-imu: {<<: *sequence, model.mixer: transformer, model.depth: 2}
blend:
  method: greedy  # the authors added members one at a time
  tree:
    route:
    - needs: extras
      use:
        mean: [vit, xcit, vit-imu, xcit-imu, gru-imu, transformer-imu]
    - use:
        mean: [vit-imu, xcit-imu, gru-imu, transformer-imu]
