"""Outside agents: ranked sessions and answer files, and the steps that practice shares with them."""
