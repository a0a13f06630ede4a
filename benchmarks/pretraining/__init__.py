"""Fitting the default model's networks to simulated movies and real cases."""
