from unsweep.cli import main

main(prog_name="unsweep")
