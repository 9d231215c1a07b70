"""This package holds datasets, their clips and sensors, and the code that reads them from files."""
