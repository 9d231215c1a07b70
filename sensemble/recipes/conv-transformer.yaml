description: The model of asl-1st, narrowed for two cores. It works on any kind of sensor.

extends: conv1d
epochs: 40
model: {kind: conv-transformer, width: 48, stages: 1, kernel: 11, patch: 2, drop_path: 0.1}
