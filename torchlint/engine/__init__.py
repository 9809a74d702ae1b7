"""Runs the stages: plans the work, loads files, analyses them and applies suppression comments."""
