"""Triggers and pipes: their switch and their maximum concurrency, and the plans that set them."""
