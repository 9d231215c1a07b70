description: A convolutional branch for each sensor and then a GRU, sized for two cores.

extends: conv1d
epochs: 40
features: {resample: 48}
model: {kind: sensor-branches, width: 48}
