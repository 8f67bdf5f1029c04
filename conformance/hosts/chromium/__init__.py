"""A real page, in headless Chromium."""
