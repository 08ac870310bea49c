from descheduler_operator.cli.main import main

main()
