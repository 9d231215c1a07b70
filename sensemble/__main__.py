from sensemble.cli import main

main()
