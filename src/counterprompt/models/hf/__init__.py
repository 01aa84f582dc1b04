"""The transformers back end. Its modules need torch."""
