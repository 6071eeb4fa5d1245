import pandas as pd
import pytest


@pytest.fixture(scope="module")
def lung1(real_data):
    """The diameters (cm) and volumes (cm³) of the Lung1 patients who have a single GTV."""
    table = pd.read_csv(real_data / "lung1/single_gtv_sizes.csv")
    diameters_cm = table.max_diameter_mm.to_numpy() / 10
    return diameters_cm, table.volume_cm3.to_numpy()
