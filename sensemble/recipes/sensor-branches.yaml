description: A convolutional branch for each sensor and then a GRU, sized for two cores.

extends: conv1d
features: {resample: 32}
model: {kind: sensor-branches}
