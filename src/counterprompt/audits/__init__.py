"""The studies' treatment, for anyone's own texts and model."""
