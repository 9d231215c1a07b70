description: A BERT-style encoder, sized for two cores.

extends: conv1d
model: {kind: bert, patch: 4}
optimizer: {lr: 3e-3}
