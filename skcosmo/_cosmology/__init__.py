"""The physics, written for one universe in plain numpy."""
