description: The first half of a pretrained ResNet-18, for radar maps on two cores.

epochs: 6
batch_size: 16
features:
  standardize: clip
  resize: [64, 64]
augment:
  always:
    # The hand's position, speed and reach depend more on the person than on the gesture, so vary them.
    range_shift: {bins: 6, per_channel: true}
    time_crop: {keep: [0.75, 1.3]}
    range_zoom: {factor: [0.8, 1.25]}
  chain: 3
  enabled: 8
  transforms:
    time_crop: {keep: [0.7, 1.0]}
    range_zoom: {factor: [0.8, 1.25]}
    time_shift: {frames: 10}
    range_shift: {bins: 5}
    time_warp: {}
    channel_scale: {}
    channel_drop: {}
    time_mask: {frames: 10}
    noise: {}
    speed_up: {}
    gain_offset: {}
    range_mask: {bins: 10}
    zero_pad: {frames: 80}
mixing: {mixup: 0.4, cutmix: 0.4}
model:
  kind: timm
  backbone: resnet18.a1_in1k
  drop_stages: 2
loss:
  cross_entropy: {label_smoothing: 0.1}
optimizer: {lr: 1e-2, weight_decay: 0.05, warmup_epochs: 0.5}
