"""The backends. Every module here is imported to register them, so none may load a solver on import."""
