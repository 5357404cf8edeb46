from mcode_retry.cli import main

main()
