"""`doctor --agent`: would this agent work on this endpoint?"""
