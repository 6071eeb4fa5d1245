"""Review decisions: which of them stand, when several people decide from reports of different ages."""
