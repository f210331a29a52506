"""Compares saved OpenVINO files with Hugging Face, and works out why they differ."""
