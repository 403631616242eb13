"""A file for each noun. A command parses its options, calls what lies below, and shows a view."""
