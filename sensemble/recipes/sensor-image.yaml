description: The first half of a pretrained ResNet-18, which reads features × time as an image.

extends: conv1d
epochs: 20
features.derive: {posture: false, difference: false}
model: {kind: sensor-image, drop_stages: 2, size: [64, 48], keep_rows: true}
optimizer: {lr: 3e-3}
