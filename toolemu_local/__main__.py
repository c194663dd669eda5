from toolemu_local.cli import main

main()
