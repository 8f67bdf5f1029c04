"""One module for each kind of report file. Each has `render(report) -> str`."""
