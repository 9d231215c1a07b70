description: A bidirectional LSTM, sized for two cores.

extends: conv1d
features: {resample: 32}
model: {kind: lstm}
