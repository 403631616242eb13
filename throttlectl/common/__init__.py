"""What every other package uses: errors and exit codes, wording, threads, and the settings file."""
