"""The rules on whom a word refers to."""
