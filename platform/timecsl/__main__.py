from timecsl.cli import main

main()
