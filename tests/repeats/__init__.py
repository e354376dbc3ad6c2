"""What runs again, and what must not: retries, regenerations, finished calls and the budget."""
