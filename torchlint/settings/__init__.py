"""Settings: what they can say, where they are found, and the rules that they select."""
