description: >-
  First place in SignEval 2026 track 2, by Lazo Quispe and Bejarano: 17 configurations and 83
  models. It needs a GPU.

# The authors published the backbones, how often each is used, and what varies between the
# configurations: the loss, the transforms, the CutMix alpha, the epochs and the seed. Which member
# has which values is assumed, and so is which member has only three folds.
recipe: signeval-cnn
members:
  b1:
  b1-seed1: {seed: 1}
  b1-13: {augment.enabled: 13}
  b1-13-long: {augment.enabled: 13, epochs: 400}
  b1-alpha2: {mixing.cutmix_alpha: 2}
  b1-triplet0.1: {loss.triplet.weight: 0.1}
  b1-plain: {loss.triplet: false}
  b1-plain-alpha2: {loss.triplet: false, mixing.cutmix_alpha: 2}
  b1-supcon: {loss.triplet: false, loss.supcon.weight: 0.1}
  b1-supcon-13: {loss.triplet: false, loss.supcon.weight: 0.1, augment.enabled: 13}
  b2: {model.backbone: efficientnet_b2, model.dropout: 0.4, batch_size: 48}
  convnext: {model.backbone: convnext_tiny.fb_in1k}
  convnext-13: {model.backbone: convnext_tiny.fb_in1k, augment.enabled: 13}
  mobileone: {model.backbone: mobileone_s2}
  mobileone-13: {model.backbone: mobileone_s2, augment.enabled: 13}
  regnet: {model.backbone: regnety_008}
  regnet-13: {model.backbone: regnety_008, augment.enabled: 13, folds: [0, 1, 2]}
blend: {method: cv}
