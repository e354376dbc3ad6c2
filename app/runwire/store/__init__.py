"""All SQL, the pool, wake-ups and the private Postgres."""
