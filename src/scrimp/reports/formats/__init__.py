"""One outline of a report, printed as text, as Markdown or as a page."""
