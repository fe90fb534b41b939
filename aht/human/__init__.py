"""People: their recorded play, agents that model them, and planners."""
