"""`codec`: shorten new tool results, by forms that withhold nothing and by hiding recognised noise."""
