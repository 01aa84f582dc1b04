"""What is asked and what was answered: designs, the runner, and recordings."""
