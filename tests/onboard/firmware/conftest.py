import pytest

from mirrorrig.ground.api import export_firmware


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    return export_firmware(tmp_path_factory.mktemp("firmware"))
