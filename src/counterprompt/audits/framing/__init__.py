"""Does the slant of a question change the conclusion, and does a system prompt prevent that?"""
