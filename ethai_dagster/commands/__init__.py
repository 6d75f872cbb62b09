"""One module for each `ethai` command. Each imports its libraries only when it runs."""
