"""Reading voxel masks: DICOM SEG, NIfTI, NRRD and MHA."""
