"""The figures of the HTML report. They carry class names and no colours, so the page's style sheet rules."""
