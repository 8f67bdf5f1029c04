"""The conformance kit for audio sinks."""
