"""Word lists and wordings, and the lexicon that reads them."""
