"""One module or package for each command. The CLI only parses arguments and prints."""
