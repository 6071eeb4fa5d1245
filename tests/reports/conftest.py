"""Browsers, and small studies to open in them."""

import shutil

import pytest

from cohortdb import CohortDB
from tests.builders import ellipsoid, rows, write_cohort, write_set
from tests.reports.browsers import HEIGHT, WIDTH, ChromiumProfile, FirefoxProfile

FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("firefox")
    geckodriver = shutil.which("geckodriver")
    if not program or not geckodriver:
        pytest.skip("Firefox and geckodriver are not both installed")
    downloads = tmp_path_factory.mktemp("downloads")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    for argument in ("--headless", f"--width={WIDTH}", f"--height={HEIGHT}"):
        options.add_argument(argument)
    for name, value in FIREFOX_OFFLINE.items():
        options.set_preference(name, value)
    options.set_preference("security.fileuri.strict_origin_policy", True)  # as users have it: storage is by file
    options.set_preference("browser.download.folderList", 2)  # the folder that is named next
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    # Given both paths, Selenium downloads nothing. System access lets a test change a preference.
    service = webdriver.FirefoxService(geckodriver, service_args=["--allow-system-access"])
    with webdriver.Firefox(options, service) as driver:
        yield FirefoxProfile(driver, downloads)


@pytest.fixture
def browser(request):
    """One reviewer's browser: Chromium, unless the test's parameter says "firefox"."""
    if getattr(request, "param", None) == "firefox":
        profile = request.getfixturevalue("firefox")
    else:
        profile = ChromiumProfile(request.getfixturevalue("chromium"))
    yield profile
    profile.close()


@pytest.fixture
def colleague(chromium):
    """A second reviewer's browser."""
    profile = ChromiumProfile(chromium)
    yield profile
    profile.close()


@pytest.fixture
def visit(browser):
    """Opens a report as a Playwright page. Any console error or network request fails the test."""
    return lambda path: browser.open(path).page


@pytest.fixture(scope="session")
def small_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(write_cohort(folder / "export", 14))
    db.define("all")
    db.analyze("all")
    return db.path


@pytest.fixture
def small(db, small_original):
    """Fourteen patients and the fitted cohort `all`, in a copy that the test may change."""
    shutil.copy(small_original, db.path)
    return db


@pytest.fixture(scope="session")
def tiny_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    export = write_cohort(folder / "export", 3)
    write_set(export / "two.dcm", "TWO", {"GTV-1": ellipsoid(), "GTV-2": ellipsoid((24, 20, 16), at=(60, 0, 0))})
    for patient_id in ("TWIN-1", "TWIN-2"):
        write_set(export / f"{patient_id}.dcm", patient_id, {"GTV": ellipsoid((36, 30, 24))})
    db = CohortDB(folder / "cohort.duckdb")
    db.ingest(export)
    db.define("all")
    db.report(output=folder / "report.html")
    return db


@pytest.fixture
def tiny(db, tiny_original):
    """A copy of six patients in the cohort `all`, and of their `report.html`. They are too few for fits.

    PAT-001 to PAT-003 are plain. TWO has the lesions GTV-1 and GTV-2. TWIN-1 and TWIN-2 have the same GTV.
    """
    shutil.copy(tiny_original.path, db.path)
    shutil.copy(tiny_original.path.with_name("report.html"), "report.html")
    return db


@pytest.fixture(scope="session")
def label(tiny_original):
    """The label of each card in the tiny study, by patient ID."""
    return dict(rows(tiny_original, "SELECT patient_id, pseudonym FROM structure_metrics"))
