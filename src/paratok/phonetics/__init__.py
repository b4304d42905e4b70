"""From spelling to phones, in one phone set for all languages."""
