description: Trees on quantiles of the signal, its differences and its spectrum. It suits aligned clips, levels and tremors.

extends: rocket
features:
  trim: false
  resample:  # to the median length
  derive: {difference: false, duration: }
model: {kind: quant}
