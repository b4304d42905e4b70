"""Ways to change how speech sounds but not what it says."""
