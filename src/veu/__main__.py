from veu.cli import main

main()
