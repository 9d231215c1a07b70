description: A tiny ResNet from scratch. It trains in seconds and downloads nothing.

extends: radar-cnn
epochs: 6
batch_size: 32
features: {resize: [32, 32]}
model: {backbone: test_resnet, pretrained: false, drop_stages: 1}
augment.always: {range_shift: false, time_crop: false, range_zoom: false}
mixing: {mixup: 0.25, cutmix: 0.25}
