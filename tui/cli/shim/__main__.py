from tui.cli.shim.pulumi import main

main()
