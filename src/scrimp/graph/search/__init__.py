"""From a query to ranked files: FTS5 finds candidates, and a few signals order them."""
