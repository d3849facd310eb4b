"""From raw rows to the input tables: one name for each account, each post once, one home each."""
