"""Running a fit fast and repeatably: devices, precision, graph replay and CPU kernels."""
