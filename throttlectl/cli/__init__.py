"""The command line. main.py starts it, app.py finds the command, and command.py runs it.

commands/ has a file for each noun, and views/ says how results look. writing.py holds the
conversation around a change.
"""
