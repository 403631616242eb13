"""The rules. Each is a pure function from a snapshot and the settings to its findings."""
