"""The result model of a conformance run, and its renderings."""
