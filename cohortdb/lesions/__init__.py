"""Lesions and scans: which of a patient's GTVs are outlines of one tumour, and how tumours go from scan to scan."""
