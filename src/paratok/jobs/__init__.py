"""Tokenizing a corpus: its list of clips, the processes that share it, and the files that they write."""
