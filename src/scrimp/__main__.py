from scrimp.cli.entry import main

main()
