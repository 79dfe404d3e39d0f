from whctl.cli import main

main()
