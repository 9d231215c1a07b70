description: Looks for random pieces of the training clips. It suits local shapes, and very few clips a class.

extends: rocket
features:
  trim: false
  resample:
  derive.difference: false
model: {kind: shapelets}
