"""What reports are drawn with: sections, plots, and the rules on what may be shown."""
