"""From a pattern and the shards of an archive to scored matches."""
