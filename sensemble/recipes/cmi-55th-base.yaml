description: The 18-class LSTM of cmi-55th, on all sensors. It needs a GPU.

epochs: 200  # assumed
batch_size: 256
views: {imu: imu}
features:
  bridge_gaps: false
  derive:  # all assumed, except fill_gaps
    no_echo:
    fill_gaps: {rest: 0}
    gravity_free:
    angular_velocity:
    magnitude:
    angular_distance:
    difference: {of: vector}
    statistics:
  standardize: train
  window: {frames: 100, keep: last, short: pad}
mixing: {mixup: 1, mixup_alpha: 0.2}
model: {kind: lstm, width: 256, depth: 2, dropout: 0.3}  # assumed sizes
optimizer: {algorithm: adam, lr: 1e-3, weight_decay: 3e-3, warmup_epochs: 20}
ema: 0.999
