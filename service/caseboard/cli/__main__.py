from caseboard.cli.main import main

main()
