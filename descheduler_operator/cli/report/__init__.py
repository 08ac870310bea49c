"""The HTML report: one page, with no script and no request to anywhere."""
