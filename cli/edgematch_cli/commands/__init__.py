"""One module per command or command group, each with a `command`: parsing and printing only."""
