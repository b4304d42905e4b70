"""From a file's bytes to samples on the player's clock."""
