from myelinate.cli import main

main()
