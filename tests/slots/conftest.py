import pytest
from slots.talk import Door
from support.provider import Provider


@pytest.fixture
def open_door(tmp_path):
    """Takes settings. The test fails if the stand-in refused a request or saw a prefix move."""
    doors = []
    with Provider() as provider:

        def opened(**settings):
            doors.append(Door(tmp_path / "home", provider, **settings))
            return doors[-1]

        yield opened
        for door in doors:
            door.close()
