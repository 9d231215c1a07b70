description: >-
  Third place in CMI Detect Behavior with Sensor Data (2025): sensor branches and image networks,
  chosen for each clip by the sensors that it has. It needs a GPU.

# The authors published the kinds of model and the backbones. Which member uses which backbone is
# assumed, and so are the image networks' sizes and schedules.
recipe: cmi-3rd-base
members:
  gru-imu: {features.sensors: imu, refit: true}
  gru: {refit: true}
  transformer-imu: &transformer
    features.sensors: imu
    augment.raw.quaternion_sign: false
    model: {mixer: transformer, block: mbconv, kernels: [5], grid: 3d, symmetric: true}
  transformer:
    <<: *transformer
    features.sensors: all
    features.handedness: {flip_grids: true, turn: -110}
  b0-imu: &image
    features: {sensors: imu, omit: grid}
    epochs: 50
    optimizer: {lr: 1e-3, weight_decay: 0.05}
    model: {kind: sensor-image, backbone: efficientnet_b0.ra_in1k, size: [224, 224], repeat: true}
  v2s-imu: {<<: *image, model.backbone: tf_efficientnetv2_s.in21k_ft_in1k}
  maxvit-imu: {<<: *image, model.backbone: maxvit_tiny_tf_224.in1k, optimizer.lr: 2e-4}
  b3: {<<: *image, features.sensors: all, model.backbone: efficientnet_b3.ra2_in1k}
  b5: {<<: *image, features.sensors: all, model.backbone: efficientnet_b5.sw_in12k_ft_in1k}
  v2m: {<<: *image, features.sensors: all, model.backbone: tf_efficientnetv2_m.in21k_ft_in1k}
  convnext:
    <<: *image
    features.sensors: all
    model.backbone: convnextv2_tiny.fcmae_ft_in22k_in1k
    optimizer.lr: 2e-4
blend:
  tree:
    route:
    - needs: extras
      use:  # the IMU-only models are used for every clip
        mean: [gru, transformer, b3, b5, v2m, convnext, gru-imu, transformer-imu, b0-imu, v2s-imu, maxvit-imu]
    - use:
        mean: [gru-imu, transformer-imu, b0-imu, v2s-imu, maxvit-imu]
