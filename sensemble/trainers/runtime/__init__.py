"""This package makes a fit fast and repeatable: devices, precision, CUDA graphs and CPU kernels."""
