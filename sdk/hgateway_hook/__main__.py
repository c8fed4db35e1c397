from hgateway_hook.command import main

main()
