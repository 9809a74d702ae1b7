"""Parsing, and lowering the tree to the IR."""
