"""`python -m sensemble` runs the command line."""

from sensemble.cli import main

main()
