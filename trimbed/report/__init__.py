"""Typed results, and their views for the terminal, JSON and HTML."""
