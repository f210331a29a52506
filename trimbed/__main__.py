from trimbed.cli import main

main()
