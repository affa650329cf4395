from scrimp.cli.app import main

main()
