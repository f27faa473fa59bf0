import os
from pathlib import Path

import pytest
from hypothesis import settings
from selenium import webdriver

from gwdask.cluster.local import local_client
from gwdask.pipeline.inspiral import sky_maps
from gwdask.pipeline.results import event_pages
from tests.cluster.servers import program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests' banks out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GWDASK_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def no_sky_maps():
    """Each would take a minute. Gives the function that this hides."""
    with pytest.MonkeyPatch.context() as patch:
        real = sky_maps.is_installed
        patch.setattr(sky_maps, "is_installed", lambda: False)
        yield real


@pytest.fixture(scope="session", autouse=True)
def no_event_pages():
    """Each would take seconds. A test that wants some sets `report.pages`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(event_pages, "_MOST_PAGES", 0)
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real detector data."""
    if "GWDASK_TEST_DATA" not in os.environ:
        pytest.skip("GWDASK_TEST_DATA does not name a folder of real detector data")
    return Path(os.environ["GWDASK_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def client(private_cache):
    with local_client(2) as client:
        yield client


@pytest.fixture(scope="session")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for name in ("headless", "disable-gpu", "disable-quic", "disable-background-networking"):
        options.add_argument(f"--{name}")
    options.add_argument("--window-size=1200,900")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield browser
