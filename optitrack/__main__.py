from optitrack.cli import main

main()
