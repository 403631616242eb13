"""How results look: as blocks for people, and as JSON documents for programs."""
