"""The report: one web page, with results and a replay. It knows logs, and no front end."""
