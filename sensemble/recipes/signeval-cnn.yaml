description: The base configuration of signeval-1st, an EfficientNet-B1 that needs a GPU.

epochs: 300  # assumed
batch_size: 64  # assumed
seed: 42
features:
  standardize: clip  # assumed: the authors standardise each channel, but do not say over what
  resize: [128, 256]
augment:
  chain: 3
  enabled: 8
  # The first seven are in the order of their published gains. The eighth is assumed.
  transforms:
    speed_up: {factor: [1.2, 1.5]}
    time_mask: {frames: 20}
    range_shift: {bins: 5}
    time_crop: {keep: [0.8, 1.0]}
    channel_drop: {p: 0.15}
    range_zoom: {factor: [0.9, 1.1]}
    time_shift: {frames: 10}
    time_warp: {sigma: 0.2}
    range_mask: {bins: 20}
    gain_offset: {db: 3}
    noise: {snr_db: [15, 25]}
    channel_scale: {factor: [0.8, 1.2]}
    zero_pad: {frames: 128}
mixing: {mixup: 0.4, mixup_alpha: 0.4, cutmix: 0.4, cutmix_alpha: 1.0}
model: {kind: timm, backbone: efficientnet_b1}
loss:
  cross_entropy: {label_smoothing: 0.1}
  triplet: {weight: 0.2, margin: 0.3}
optimizer: {algorithm: adamw, lr: 3e-4, weight_decay: 0.05, warmup_epochs: 5, clip: 1.0}  # assumed
early_stopping: {window: 10, patience: 50}
