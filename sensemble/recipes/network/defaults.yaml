# A plain network trains with these settings, unless it is the model of another recipe.
# They add no channels, because a network may be written for just those of the data.
extends: conv1d
features:
  resample: null
  derive: {centre: false, posture: false, gravity_free: false, angular_velocity: false, difference: false}
optimizer: {lr: 3e-3}
