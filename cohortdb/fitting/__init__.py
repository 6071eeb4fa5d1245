"""What all analyses share: how a fit is named, recorded, stored, and found to be stale."""
