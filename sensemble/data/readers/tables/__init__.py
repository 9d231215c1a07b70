"""This package parses tables, and works out what each of their columns is for."""
