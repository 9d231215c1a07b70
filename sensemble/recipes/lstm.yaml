description: A bidirectional LSTM, sized for two cores.

extends: conv1d
model: {kind: lstm, patch: 4}
optimizer: {lr: 1e-2}
