"""Size distributions and growth: arrays in, frozen results out."""
