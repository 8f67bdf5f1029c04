"""Adapters for the places where a sink runs: a page, a loopback device, .NET."""
