description: Measures what six of the published ideas do for conv1d.

recipe: conv1d
variants:
  no augmentation:
    augment.raw: {time_warp: false, time_crop: false, tilt: false, heading: false, affine: false}
    augment.always: {channel_scale: false, channel_offset: false}
  mixing: {mixing: {mixup: 0.4, cutmix: 0.4}}
  triplet: {loss.triplet.weight: 0.2}
  mixing and triplet: {mixing: {mixup: 0.4, cutmix: 0.4}, loss.triplet.weight: 0.2, against: mixing}
  EMA: {ema: 0.999}
  weight perturbation: {awp: {step: 0.2, after: 3}}
  soft labels: {soft_labels: 0.3}
