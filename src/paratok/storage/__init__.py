"""Files of any kind: text as people save it, outputs that are whole or absent, and uploads to the Hub."""
