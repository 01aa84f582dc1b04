"""What is asked and what was answered: designs, and scores tables with their manifests."""
