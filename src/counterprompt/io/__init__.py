"""Users' tables in, without guessing at their values, and atomic files out."""
