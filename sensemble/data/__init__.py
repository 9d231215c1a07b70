"""Datasets: their clips and sensors, and how files become one."""
