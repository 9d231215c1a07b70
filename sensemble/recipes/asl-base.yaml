description: The model of asl-1st, for MediaPipe's 543 landmarks. It needs a GPU.

epochs: 400
batch_size: 512
features:
  bridge_gaps: false
  derive:
    centre:
      reference: face_17
      axes: xy
      points: [
        # lips
        0, 13, 14, 17, 37, 39, 40, 61, 78, 80, 81, 82, 84, 87, 88, 91, 95, 146, 178, 181, 185, 191,
        267, 269, 270, 291, 308, 310, 311, 312, 314, 317, 318, 321, 324, 375, 402, 405, 409, 415,
        left_hand_*, right_hand_*,
        # nose
        1, 2, 98, 327,
        # eyes
        7, 33, 133, 144, 145, 153, 154, 155, 157, 158, 159, 160, 161, 163, 173, 246,
        249, 263, 362, 373, 374, 380, 381, 382, 384, 385, 386, 387, 388, 390, 398, 466,
      ]
    difference: {lags: [1, 2]}
  standardize: none
  window: {frames: 384, keep: first}
augment:
  raw:
    stretch: {factor: [0.5, 1.5], chance: 0.8}
    mirror:
      chance: 0.5
      # The hands change sides by name. These are the left-right pairs among the face points above.
      pairs: [
        [37, 267], [39, 269], [40, 270], [61, 291], [78, 308], [80, 310], [81, 311], [82, 312],
        [84, 314], [87, 317], [88, 318], [91, 321], [95, 324], [146, 375], [178, 402], [181, 405],
        [185, 409], [191, 415], [98, 327],
        [7, 249], [33, 263], [133, 362], [144, 373], [145, 374], [153, 380], [154, 381], [155, 382],
        [157, 384], [158, 385], [159, 386], [160, 387], [161, 388], [163, 390], [173, 398], [246, 466],
      ]
    affine: {scale: [0.8, 1.2], shear: 0.15, shift: 0.1, degrees: 30, chance: 0.75}
    time_mask: {share: [0.2, 0.4], chance: 0.5}
    cutout: {size: [0.2, 0.4], chance: 0.5}
model:
  kind: conv-transformer
  width: 192
  stages: 2
  convs: 3
  kernel: 17
  heads: 4
  drop_path: 0.2
  dropout: 0.8
  dropout_after: 15
loss:
  cross_entropy: {label_smoothing: 0.1}
optimizer: {algorithm: radam, lookahead: 5, lr: 4e-3, weight_decay: 0.1, warmup_epochs: 0, clip: null}
awp: {step: 0.2, after: 15}
