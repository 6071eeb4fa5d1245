"""Files to frozen records, or to named text columns."""
