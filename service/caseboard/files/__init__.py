"""The one reader of uploaded files: JSON Lines, JSON, CSV, TSV and xlsx, told apart by content."""
