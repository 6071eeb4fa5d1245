from cohortdb.cli import main

main()
