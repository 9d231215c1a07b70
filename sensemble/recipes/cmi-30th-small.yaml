description: A small version of cmi-30th for two cores, with a tiny ViT trained from scratch.

recipe:
  extends: cmi-30th-base
  epochs: 30
  features:
    resample: 32
    derive: {high_pass: false, centre: , regions: , difference: {of: landmarks}}
    omit: grid
    standardize: train
    window: false
  augment:
    raw:
      time_warp: {sigma: 0.3}
      time_crop: {keep: [0.8, 1.0]}
      tilt: {degrees: 15, axes: xyz}
      affine: {degrees: 10, out_of_plane: 10}
  mixing: {mixup: 0.2, cutmix: 0.2}
  model:
    backbone: vit_tiny_patch16_224
    pretrained: false
    # Each patch is as tall as the image. Square patches would need pretraining or far more data.
    size: [144, 32]
    options: {patch_size: [144, 2], embed_dim: 72, depth: 2, mlp_ratio: 2}
    keep_rows: true
  loss.cross_entropy.label_smoothing: 0.1
  optimizer.lr: 3e-3
  soft_labels: 0
members:
  vit:
  vit-imu: {features.sensors: imu}
  gru-imu: &sequence
    features: {sensors: imu, resample: 48}
    model: {kind: sensor-branches, blocks: 1, kernels: [7], width: 48}
    optimizer.lr: 1e-2
  transformer-imu: {<<: *sequence, model.mixer: transformer, soft_labels: 0.3}
blend:
  method: greedy
  tree:
    route:
    - needs: extras
      use:
        mean: [vit, vit-imu, gru-imu, transformer-imu]
    - use:
        mean: [vit-imu, gru-imu, transformer-imu]
