from rulepress.cli.main import main

main()
