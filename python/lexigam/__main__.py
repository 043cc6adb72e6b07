from lexigam.cli import main

main()
