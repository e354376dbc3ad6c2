"""Reading from and writing to a terminal, for the commands that talk to people. It uses none."""
