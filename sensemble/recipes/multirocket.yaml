description: rocket at the signal's own rate, with many dilations. It sees fine detail in long clips.

extends: rocket
features:
  trim: false
  resample:
model: {dilations: 24, groups: 16, moments: 1, gain: 1, places: 256}
